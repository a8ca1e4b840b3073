#pragma once

namespace rdmasan::shim {

// From now on, a crash that the program does not handle itself is recorded with its stack.
void catch_crashes();

}  // namespace rdmasan::shim
