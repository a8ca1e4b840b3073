#pragma once

#include "shim/objects/checks.hpp"
#include "shim/objects/create_arguments.hpp"

// Direct verbs let a program drive a queue, or make keys, out of the shim's sight. The checks are then turned
// off for that queue or PD alone, and the report says so.
namespace rdmasan::shim {

// Makes a call whose action is `direct`, and turns off the checks of whatever it hands to the program.
Word pass_direct(const Invocation& call);

// Does the same for a new object, such as a DEVX QP or an mkey.
void note_direct_object(const Handle& handle, Word address, const CreateArguments& given);

// Whether the PD may have keys that no MR has.
bool may_have_unseen_keys(std::uint32_t device, std::uint32_t pd);

}  // namespace rdmasan::shim
