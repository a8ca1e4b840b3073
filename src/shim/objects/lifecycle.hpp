#pragma once

#include "shim/objects/checks.hpp"

// What the wrapped calls do, by their action.
namespace rdmasan::shim {

Word create(const Invocation& call);
// Also for the calls that only wait.
Word tear_down(const Invocation& call);
Word pass_event(const Invocation& call);

// Records an object that `call` has made. `sponsor` is a parent that the object's own fields do not show.
Handle* record_birth(const Invocation& call, Resource resource, Word address,
                     const Handle* sponsor = nullptr);

}  // namespace rdmasan::shim
