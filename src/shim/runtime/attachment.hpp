#pragma once

#include "shim/abi/protocol.hpp"

// How a process finds the session: by the ring's path where it can, and otherwise at the door.
namespace rdmasan::shim {

// Reads the environment, and maps the ring. Returns null if there is none, or it cannot be reached.
Shared* attach_session();

// The values of `session_variable` and `door_variable` with which this process attached.
const char* session_path();
const char* session_door();

// Whether rdmasan would let this process in now. It is safe in a vfork child.
bool is_door_open();

// Makes sure that rdmasan can tell this process's pid and read its files. Returns whether the two have the
// same PID namespace, so that a pid means the same to both.
bool introduce(const Shared& ring, std::uint32_t process);

}  // namespace rdmasan::shim
