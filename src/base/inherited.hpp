#pragma once

// A process inherits open descriptors, signal settings and limits from whoever starts it.
namespace rdmasan {

// Changes the inherited state to suit rdmasan's own work. Call this first in main().
void prepare_own_process();

// Call this in a child between fork and exec, so that a command starts as it would without rdmasan.
void restore_inherited_state();

}  // namespace rdmasan
