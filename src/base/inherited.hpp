#pragma once

// What a process inherits from whoever starts it: open descriptors, signal settings and limits.
namespace rdmasan {

// Makes those fit for rdmasan's own work. Call it first of all.
void prepare_own_process();

// Puts them back in a child, between fork and exec, so that a command starts as it would without rdmasan.
void restore_inherited_state();

}  // namespace rdmasan
