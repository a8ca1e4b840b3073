#include "explain/user/failed_verbs.hpp"

#include <array>
#include <cstring>

#include "base/ascii.hpp"
#include "base/text.hpp"
#include "explain/user/errors.hpp"

namespace rdmasan::explain {
namespace {

// A cell of these tables holds alternatives, with "|" between them.
struct Library {
  std::string_view name;
  std::string_view prefixes;     // the message follows the first of these in a line
  std::string_view context;      // the line must have one, if the library says the same of other transports
  std::string_view completions;  // these begin the report of a failed work request
  std::string_view status_keys;  // and these stand before the number of its status
};

constexpr auto libraries = std::to_array<Library>({
    {"NCCL", "NCCL WARN", "", "Got completion", "status=|with error"},
    {"UCX", "UCX  ERROR|UCX  WARN|UCX  FATAL|UCX ERROR|UCX WARN|UCX FATAL|ib_mlx5_log.c:|rc_verbs_iface.c:",
     "", "completion with error|(synd 0x"},
    {"libfabric", "<warn>", ":verbs:|:efa:"},
    {"SPDK", "*ERROR*:|*WARNING*:", "rdma", "Error on CQ|CQ error on CQ|WC error", "status: (| ("},
    {"Ceph", " Infiniband | RDMAStack | RDMADispatcher | RDMAConnectedSocketImpl | RDMAServerSocketImpl ", "",
     "returned error for buffer|work request returned error", "status("},
});

// Libraries try what a device can do, and log those failures at these levels.
constexpr std::string_view quiet_levels =
    "INFO|DEBUG|TRACE|DIAG|*NOTICE*|<info>|<debug>|<trace>|[debug]|[info]";
// The kernel has functions that begin with "rdma_" too.
constexpr std::string_view kernel_tags =
    "kernel:|nvme "
    "nvme|nvmet_rdma:|iser:|isert:|ib_srp|CIFS:|ksmbd:|RDS|rpcrdma|svcrdma|RPC:|LNet|rtrs_|9pnet";
constexpr std::string_view verb_prefixes = "ibv_|rdma_|mlx5dv_|efadv_";
constexpr std::string_view cm_calls =
    "rdma_create_*|rdma_destroy_*|rdma_bind_addr|rdma_listen|rdma_resolve_*|rdma_connect|rdma_accept|rdma_"
    "reg_*|"
    "rdma_establish|rdma_get_devices";
constexpr std::string_view cm_marks =
    "a_create_|a_destroy_|a_bind_addr|a_listen|a_resolve_|a_connect|a_accept|a_reg_|a_establish|a_get_dev";

// The words for each status, by its number, in libibverbs and in UCX.
constexpr auto status_words = std::to_array<std::pair<std::uint64_t, std::string_view>>({
    {1, "local length"},
    {2, "local qp operation"},
    {4, "local protection"},
    {5, "flushed"},
    {7, "bad response"},
    {8, "local access"},
    {9, "invalid request"},
    {10, "remote access"},
    {11, "remote op"},
    {12, "transport retry"},
    {13, "rnr retry|receive no ready"},
    {16, "aborted"},
});

template <class Test>
bool any_alternative(std::string_view cell, Test test) {
  while (!cell.empty()) {
    const std::string_view one = cell.substr(0, cell.find('|'));
    if (test(one)) return true;
    cell.remove_prefix(std::min(cell.size(), one.size() + 1));
  }
  return false;
}

// Returns what follows the first of the alternatives that the text has.
std::optional<std::string_view> behind(std::string_view text, std::string_view cell) {
  std::optional<std::string_view> rest;
  any_alternative(cell, [&](std::string_view part) {
    if (const std::size_t at = text.find(part); at != text.npos) rest = text.substr(at + part.size());
    return rest.has_value();
  });
  return rest;
}

const Library* library_of(std::string_view line) {
  const auto* library = std::ranges::find_if(libraries, [line](const Library& known) {
    return behind(line, known.prefixes) && (known.context.empty() || behind(line, known.context));
  });
  return library == libraries.end() ? nullptr : library;
}

bool is_source_code(std::string_view line) {
  const bool is_unfinished = line.ends_with(',') || line.ends_with('"');
  return line.ends_with(';') || line.ends_with('{') || behind(line, "%s|%m|%d| << ") ||
         (is_unfinished && has(line, "(\""));
}

// dmesg's stamp is the only one with six digits behind the point and few before it.
bool looks_like_kernels(std::string_view line) {
  const std::size_t close = line.find(']');
  const std::size_t open = line.rfind('[', close);
  const std::string_view stamp =
      close == line.npos || open == line.npos ? "" : stripped(line.substr(open, close - open), "[ ");
  const bool is_uptime =
      stamp.size() > 7 && stamp.size() < 17 && stamp[stamp.size() - 7] == '.' && !has(stamp, ":");
  return is_uptime || behind(line, kernel_tags);
}

std::optional<std::uint64_t> status_in(std::string_view line, const Library& library) {
  const auto report = behind(line, library.completions);
  if (!report) return std::nullopt;
  std::optional<std::uint64_t> status;
  any_alternative(library.status_keys, [&](std::string_view key) {
    std::string_view value = stripped(behind(*report, key).value_or(""), " ");
    if (value.starts_with("IBV_WC_")) value = behind(value, "(").value_or("");
    status = leading_number(value);
    return status.has_value();
  });
  if (status) return status;
  const std::string words = spaced_words(line);
  for (const auto& [code, names] : status_words) {
    if (behind(words, names)) return code;
  }
  return std::nullopt;
}

struct Call {
  std::string name;
  std::string_view arguments;
  std::string_view before;
  std::string_view after;
};

// NCCL and SPDK name their own wrappers of the verbs.
std::string unwrapped(std::string_view name) {
  if (name.starts_with("spdk_rdma_cm_")) return "rdma_" + std::string(behind(name, "_cm_").value_or(""));
  return std::string(name.starts_with("wrap_") ? behind(name, "_").value_or("") : name);
}

std::optional<Call> first_call(std::string_view message) {
  for (std::size_t at = 0, end = 0; at < message.size(); at = end + 1) {
    end = std::find_if_not(message.begin() + at, message.end(), is_name_character) - message.begin();
    const std::string_view word = message.substr(at, end - at);
    if (!has(word, "_")) continue;
    const std::string name = unwrapped(word);
    const bool is_verb =
        name.starts_with("rdma_")
            ? any_alternative(cm_calls, [&](std::string_view call) { return fits(name, call); })
            : any_alternative(verb_prefixes, [&](std::string_view start) { return name.starts_with(start); });
    // These are programs, such as ibv_devinfo and ibv_rc_pingpong.
    if (!is_verb || fits_any(name, "ibv_dev* *_pingpong ibv_asyncwatch ibv_context")) continue;
    const std::size_t close = message.substr(end).starts_with('(') ? message.find(')', end) : message.npos;
    const std::size_t rest = close == message.npos ? end : close + 1;
    return Call{name, message.substr(end, rest - end), message.substr(0, at), message.substr(rest)};
  }
  return std::nullopt;
}

// Returns whether one of the first `count` words is one of those.
bool has_word_soon(std::string_view text, std::string_view wanted, int count) {
  bool is_found = false;
  const std::string words = spaced_words(text.substr(0, 160));
  any_word(std::string_view(words).substr(1), [&](std::string_view word) {
    is_found = fits_any(word, wanted);
    return is_found || --count == 0;
  });
  return is_found;
}

// People write of failed verbs too, so a line of no known library must give an errno, or say nothing else.
bool says_it_failed(const Call& call, int error, bool is_librarys) {
  const std::string_view rest = stripped(call.after, " .!");
  if (rest.starts_with(':') && error != 0 && starts_with_error(rest.substr(1)))
    return true;  // as perror does
  if (is_librarys) return has_word_soon(call.after, "failed error returned", 12);
  const std::string before = spaced_words(call.before);
  if (error != 0) {
    return has_word_soon(call.after, "failed error returned", 3) ||
           fits_any(before.substr(0, before.size() - 1), "*failed *error") || before.ends_with(" failed to ");
  }
  const std::string_view tag = stripped(call.before, " >");
  return rest == "failed" && (tag.empty() || tag.ends_with(':') || tag.ends_with(']')) &&
         !behind(tag, "Subject|Re:");
}

std::optional<FailedVerb> named_verb(std::string_view line, std::string_view message,
                                     const Library* library) {
  const std::optional<Call> call = first_call(message);
  if (!call) return std::nullopt;
  const int error = error_in(call->after);
  if (!says_it_failed(*call, error, library != nullptr)) return std::nullopt;
  if (library == nullptr &&
      (behind(call->before, quiet_levels) || (call->name.starts_with("rdma_") && looks_like_kernels(line))))
    return std::nullopt;
  FailedVerb failed{.call = call->name, .operation = operation_named(call->name), .error = error};
  // UCX says in the brackets which kind of object a DEVX command was for.
  if (call->name.starts_with("mlx5dv_devx_obj")) {
    const Resource shown = operation_named(call->arguments).resource;
    failed.operation.resource = shown != Resource::unknown ? shown : Resource::devx;
  }
  return failed;
}

// "failed to create queue pair", "Unable to register MR" or "error modifying QP to RTR".
std::optional<FailedVerb> described_verb(std::string_view message) {
  const std::string words = spaced_words(message);
  const auto deed = behind(words, " failed to | unable to | couldn t | error modifying ");
  if (!deed) return std::nullopt;
  Operation operation = operation_named(deed->substr(0, 48));
  if (has(words, " error modifying ")) operation.action = Action::modify;
  // Ceph moves a QP without naming it.
  if (deed->starts_with("transition to ")) operation = {Action::modify, Resource::qp};
  const bool is_direct = has(words, " error modifying ") ||
                         operation_named(deed->substr(0, deed->find(' '))).action == operation.action;
  // SPDK's "initialize" is a step of its own, whose failed verb has had a line already.
  if (!is_direct || deed->starts_with("initialize") || verb_for(operation).empty()) return std::nullopt;
  return FailedVerb{
      .call = std::string(verb_for(operation)), .operation = operation, .error = error_in(message)};
}

// Programs such as perftest describe their verbs too. But so do people and drivers, and "MR" has other
// meanings.
std::optional<FailedVerb> plainly_described_verb(std::string_view line) {
  std::optional<FailedVerb> failed = described_verb(line);
  if (!failed || looks_like_kernels(line) || behind(line, quiet_levels)) return std::nullopt;
  const std::string words = spaced_words(line);
  if (!behind(words, " qp | cq | mr | pd | srq ")) return std::nullopt;
  if (failed->error != 0 && has(line, std::strerror(failed->error))) return failed;
  // Behind a launcher's tag for the rank, the line must say nothing else.
  const std::string_view tag = line.substr(0, line.rfind(':') + 1);
  const std::string_view message = stripped(line.substr(tag.size()), " .");
  const bool is_whole = (tag.empty() || tag.ends_with(">:") || made_of(stripped(tag, ":"), is_digit)) &&
                        fits_any(message, "Failed* Unable* Couldn*") &&
                        std::ranges::count(message, ' ') <= 6 &&
                        (message.ends_with(" QP") || message.ends_with(" to RTR") ||
                         message.ends_with(" to RTS") || message == "Couldn't allocate MR");
  failed->error = 0;
  return is_whole ? failed : std::nullopt;
}

}  // namespace

std::optional<FailedVerb> read_failed_verb(std::string_view line) {
  line = stripped(line, " ");
  const Library* library = library_of(line);
  const std::string_view message = library != nullptr ? behind(line, library->prefixes).value_or(line) : line;
  // UCX puts the level behind the file's name, by which its fatal errors are known.
  if (library != nullptr && behind(message.substr(0, 24), quiet_levels)) return std::nullopt;
  std::optional<FailedVerb> failed;
  if (const auto status = library != nullptr ? status_in(line, *library) : std::nullopt) {
    failed = FailedVerb{.operation = {Action::other, Resource::qp}, .status = status};
  } else {
    failed = named_verb(line, message, library);
    if (!failed) failed = library != nullptr ? described_verb(message) : plainly_described_verb(line);
  }
  if (!failed || is_source_code(line)) return std::nullopt;
  if (library != nullptr) failed->library = library->name;
  failed->shows_memlock_limit = has(message, "set max locked memory");
  return failed;
}

bool begins_library_message(std::string_view line) {
  return library_of(line) != nullptr || behind(line, quiet_levels);
}

void add_failed_verb_marks(Marks& marks) {
  const auto add = [&](std::string_view mark) {
    marks.add(stripped(mark, " "));
    return false;
  };
  for (const Library& library : libraries) any_alternative(library.prefixes, add);
  // Many of the kernel's lines have "rdma_", so its calls are known by what follows.
  any_alternative(cm_marks, add);
  any_alternative("ibv_|mlx5dv_|efadv_", add);
  any_alternative(
      "eate qp|eate QP|eate cq|eate CQ|dify qp|dify QP|ster mr|ster MR|cate mr|cate MR|cate pd|cate PD", add);
  // SPDK's prefix may have been wrapped away from these.
  any_alternative("dma.c:|spdk_rdma", add);
}

}  // namespace rdmasan::explain
