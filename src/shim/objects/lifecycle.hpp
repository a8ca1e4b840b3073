#pragma once

#include <type_traits>

#include "shim/objects/checks.hpp"
#include "shim/objects/create_arguments.hpp"

// What the shim does around a wrapped call of the control path.
namespace rdmasan::shim {

// A function may overwrite its stack arguments, so a hook must not declare one that its caller has not
// passed. An empty struct takes no place on the stack.
struct NoArgument {
  explicit operator Word() const { return 0; }
};
template <Api api>
using SeventhArgument = std::conditional_t<takes_seven_arguments(api), Word, NoArgument>;

// The body of every hook. It checks the call's subject, and makes the call as its row's action requires.
Word intercept(Api api, const Arguments& arguments, const void* caller, Word seventh = 0);
// Returns the function that stands in for a row of api.hpp.
AnyFunction hook_of(Api api);

Word create(const Invocation& call);
// Handles the calls that destroy an object, and those that only wait for its events.
Word tear_down(const Invocation& call);
Word pass_event(const Invocation& call);

// Records an object that `call` has made. `parent` is a parent that the object's own fields do not show.
Handle* record_create(const Invocation& call, Resource resource, Word address, const Handle* parent = nullptr,
                      const CreateArguments& given = {});

}  // namespace rdmasan::shim
