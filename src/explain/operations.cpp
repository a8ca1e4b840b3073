#include "explain/operations.hpp"

#include <fmt/core.h>

#include <array>

#include "base/ascii.hpp"
#include "model/finding.hpp"

namespace rdmasan::explain {
namespace {

struct ActionNames {
  Action action;
  std::string_view verb;
  std::string_view names;
};

constexpr auto action_names = std::to_array<ActionNames>({
    {Action::create, "create",
     "create creating creation alloc allocate allocation reg register sw2hw open initialize setup"},
    {Action::destroy, "destroy", "destroy dealloc deallocate dereg deregister hw2sw free close"},
    {Action::modify, "modify",
     "modify modifying transition resize rst2* init2* rtr2* rts2* sqerr2* 2err 2rst"},
    {Action::connect, "connect", "connect resolve accept"},
});

struct ResourceNames {
  Resource resource;
  std::string_view names;  // an underscore stands for the space between two words
  std::string_view maker;
  std::string_view releaser;
};

constexpr auto resource_names = std::to_array<ResourceNames>({
    {Resource::qp, "qp qpair dct dci queue_pair post_send post_recv", "ibv_create_qp", "ibv_destroy_qp"},
    {Resource::cq, "cq cqc completion_queue", "ibv_create_cq", "ibv_destroy_cq"},
    {Resource::mr, "mr mrw mkey mpt stag memory_region", "ibv_reg_mr", "ibv_dereg_mr"},
    {Resource::pd, "pd protection_domain parent_domain", "ibv_alloc_pd", "ibv_dealloc_pd"},
    {Resource::srq, "srq xrq shared_receive_queue", "ibv_create_srq", "ibv_destroy_srq"},
    {Resource::ah, "ah address_handle", "ibv_create_ah", "ibv_destroy_ah"},
    {Resource::mw, "mw memory_window", "ibv_alloc_mw", "ibv_dealloc_mw"},
    {Resource::xrcd, "xrcd", "ibv_open_xrcd", "ibv_close_xrcd"},
    {Resource::comp_channel, "comp_channel completion_channel", "ibv_create_comp_channel",
     "ibv_destroy_comp_channel"},
    {Resource::event_channel, "rdma_create_event_channel"},
    {Resource::context, "open_device close_device alloc_context"},
    {Resource::cm_id,
     "create_id destroy_id create_ep rdma_bind rdma_listen rdma_resolve rdma_connect rdma_accept "
     "rdma_disconnect rdma_establish rdma_reject"},
    {Resource::gid, "query_gid"},
    {Resource::dm, "dm"},
    {Resource::td, "td"},
    {Resource::wq, "wq"},
    {Resource::umem, "devx_umem"},
    {Resource::flow, "ibv_create_flow ibv_destroy_flow"},
});

// Returns the row whose name comes first in the words, or null.
template <class Row, std::size_t Size>
const Row* named_first(const std::array<Row, Size>& rows, std::string_view words) {
  for (words.remove_prefix(1); !words.empty(); words.remove_prefix(words.find(' ') + 1)) {
    const auto starts_here = [words](std::string_view name) {
      const bool is_open = name.ends_with('*');
      name.remove_suffix(is_open ? 1 : 0);
      return words.size() > name.size() && (is_open || words[name.size()] == ' ') &&
             std::equal(name.begin(), name.end(), words.begin(),
                        [](char a, char b) { return a == b || (a == '_' && b == ' '); });
    };
    for (const Row& row : rows) {
      if (any_word(row.names, starts_here)) return &row;
    }
  }
  return nullptr;
}

}  // namespace

std::string spaced_words(std::string_view text) {
  std::string words = " ";
  for (const char c : text) {
    if (is_letter(c) || is_digit(c)) {
      words += static_cast<char>(is_letter(c) ? c | ' ' : c);
    } else if (words.back() != ' ') {
      words += ' ';
    }
  }
  if (words.back() != ' ') words += ' ';
  return words;
}

Operation operation_named(std::string_view text) {
  const std::string words = spaced_words(text);
  const ActionNames* action = named_first(action_names, words);
  const ResourceNames* resource = named_first(resource_names, words);
  return {action != nullptr ? action->action : Action::other,
          resource != nullptr ? resource->resource : Resource::unknown};
}

std::string operation_text(Operation operation) {
  const auto* row = std::ranges::find(action_names, operation.action, &ActionNames::action);
  if (row == action_names.end() || operation.resource == Resource::unknown) return {};
  return fmt::format("{} {}", row->verb, one(operation.resource));
}

std::string_view verb_for(Operation operation) {
  if (operation == Operation{Action::modify, Resource::qp}) return "ibv_modify_qp";
  const auto* row = std::ranges::find(resource_names, operation.resource, &ResourceNames::resource);
  if (row == resource_names.end()) return {};
  return operation.action == Action::create    ? row->maker
         : operation.action == Action::destroy ? row->releaser
                                               : "";
}

}  // namespace rdmasan::explain
