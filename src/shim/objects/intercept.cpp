#include "shim/datapath/data_hooks.hpp"
#include "shim/datapath/direct.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/objects/devx.hpp"
#include "shim/objects/failures.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/objects/mishaps.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/libraries.hpp"
#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {
namespace {

// The wrapped calls that this thread is in. They are kept here and not on its stack, because a longjmp or a
// cancellation leaves a call without returning from it.
struct Nesting {
  std::array<Invocation, 8> calls;
  std::array<Word, 8> frames;
  std::size_t depth;
};
thread_local Nesting nesting;

bool is_of_mlx5(const Invocation& call) { return call.row().library() == "libmlx5.so.1"; }

// libmlx5 builds some of its objects from others, through its own exported calls. Those parts are not
// recorded, because they come and go with the whole.
bool makes_a_part(const Invocation& call) { return call.outer != nullptr && is_of_mlx5(call); }

Handle* find_subject(const Invocation& call, const void* caller) {
  const Resource resource = subject_kind(call);
  const Word address = call.arguments[0];
  if (resource == Resource::unknown) return nullptr;
  // librdmacm passes a new id to its own functions before the call that creates the id has returned.
  if (resource == Resource::cm_id && call.outer != nullptr && address != 0) {
    const Handle* known = find_handle(address, resource);
    const bool is_new =
        known == nullptr || (known->state.load(relaxed) == State::destroyed && known->quarantined == nullptr);
    const bool makes_ids =
        call.outer->row().made == Resource::cm_id || call.outer->api == Api::rdma_get_cm_event_;
    if (is_new && makes_ids) return record_create(call, resource, address);
  }
  if (Handle* known = find_handle(address, resource); is_usable(known)) return known;
  // Neither such a part nor the UAR that all users of a context share has a handle.
  const bool may_be_unrecorded = (resource == Resource::uar && address != 0) || makes_a_part(call) ||
                                 (is_of_mlx5(call) && is_in_rdma_core(caller));
  return may_be_unrecorded ? nullptr : diagnose_handle(address, resource, call.api);
}

Word act(const Invocation& call) {
  switch (call.row().action) {
    case Action::create:
    case Action::borrow: return makes_a_part(call) ? call.forward() : create(call);
    case Action::destroy:
    case Action::drop:
    case Action::wait: return tear_down(call);
    case Action::event: return pass_event(call);
    case Action::direct: {
      const Word result = pass_direct(call);
      if (call.api == Api::mlx5dv_init_obj_ && static_cast<int>(result) == 0) learn_numbers(call);
      return result;
    }
    case Action::use:
    case Action::data: break;
  }
  const Word result = call.forward();
  static_cast<int>(result) == 0 ? after_use(call) : emit_failed_use(call, static_cast<int>(result));
  return result;
}

template <Api api>
Word generic_hook(Word a, Word b, Word c, Word d, Word e, Word f, SeventhArgument<api> g) {
  return intercept(api, {a, b, c, d, e, f}, __builtin_return_address(0), Word(g));
}

}  // namespace

// Calls that a library makes inside another are recorded too: librdmacm makes CQs and QPs that way.
Word intercept(Api api, const Arguments& arguments, const void* caller, Word seventh) {
  const ApiRow& row = row_of(api);
  Invocation call{
      .api = api,
      .original = row.version != nullptr ? exported_original(api) : slot_original(api, arguments[0]),
      .arguments = arguments,
      .seventh = seventh};
  // Only a weak reference or a dlsym can reach a hook whose library is not there.
  if (call.original == nullptr) return failure_of(row, ENOSYS);
  if (session() == nullptr) return call.forward();

  const Word frame = word(__builtin_frame_address(0));
  std::size_t depth = nesting.depth;
  while (depth > 0 && (nesting.frames[depth - 1] <= frame || depth == nesting.calls.size())) --depth;
  if (depth > 0) call.outer = &nesting.calls[depth - 1];
  call.subject = find_subject(call, caller);
  if (injects_faults && call.outer == nullptr && should_fail(api, caller)) return failure_of(row, ENOMEM);
  nesting.calls[depth] = call;
  nesting.frames[depth] = frame;
  nesting.depth = depth + 1;
  const Word result = act(call);
  nesting.depth = depth;
  if (injects_faults && call.outer == nullptr && api == Api::rdma_get_cm_event_ &&
      static_cast<int>(result) == 0)
    inject_mishaps(**as<rdma_cm_event*>(arguments[1]), caller);
  return result;
}

AnyFunction hook_of(Api api) {
  const auto any = [](auto* function) {
    return reinterpret_cast<AnyFunction>(reinterpret_cast<void*>(function));
  };
  if (api == Api::ibv_post_send_) return any(post_send);
  if (api == Api::ibv_post_recv_) return any(post_recv);
  if (api == Api::ibv_post_srq_recv_) return any(post_srq_recv);
  if (api == Api::ibv_bind_mw_) return any(bind_mw);
  if (api == Api::ibv_poll_cq_) return any(poll_cq);
#define RDMASAN_HOOK(name, ...) \
  case Api::name##_: return any(generic_hook<Api::name##_>);
  switch (api) {
    RDMASAN_API(RDMASAN_HOOK, RDMASAN_HOOK)
    default: return nullptr;
  }
}

}  // namespace rdmasan::shim
