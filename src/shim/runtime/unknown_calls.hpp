#pragma once

// A library that is newer than the shim may make or release objects through calls that have no hook. The
// report names those that the program can reach.
namespace rdmasan::shim {

// Reports `name` if it is such a call of a loaded library.
void emit_if_unknown_call(const char* name);
// Does the same for all that the program's modules import. It returns at once if none is new since the last
// time.
void emit_unknown_imports();

}  // namespace rdmasan::shim
