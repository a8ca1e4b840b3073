#pragma once

namespace rdmasan::preload {

// From now on, a crash that the program does not handle itself is recorded with its stack.
void catch_crashes();

}  // namespace rdmasan::preload
