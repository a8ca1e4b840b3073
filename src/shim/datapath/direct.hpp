#pragma once

#include "shim/objects/checks.hpp"

// Direct verbs let a program drive a queue, or make keys, out of the shim's sight.
namespace rdmasan::shim {

// Makes a call whose action is `direct`, and turns off the checks of whatever it hands to the program.
Word pass_direct(const Invocation& call);

}  // namespace rdmasan::shim
