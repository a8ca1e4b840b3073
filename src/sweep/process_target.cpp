#include "sweep/process_target.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "analysis/engine/analysis.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "shim/abi/protocol.hpp"
#include "sweep/listeners.hpp"
#include "trace/reader.hpp"

namespace rdmasan::sweep {
namespace {

constexpr auto max_wait_for_server = std::chrono::seconds(10);

constexpr std::size_t max_output_kept = 64 << 10;

struct Replay : EventSink {
  void accept(const Event& event) override {
    const Ledger& ledger = analysis.ledger();
    if (const auto* ended = std::get_if<ProcessEnded>(&event.what);
        ended != nullptr && ended->process == failed_in) {
      trial.end = *ended;
      trial.crash = ledger.stack(ended->crash);
      if (const Process* process = ledger.process(failed_in))
        trial.objects_left = std::accumulate(process->live.begin(), process->live.end(), std::uint64_t{0});
    }
    analysis.accept(event);
    const auto* call = std::get_if<FallibleCall>(&event.what);
    if (call == nullptr) return;
    if (call->was_failed) failed_in = call->process;
    if (call->ordinal == shim::max_calls_listed && !call->was_failed) has_unlisted_calls = true;
    const Stack& stack = ledger.stack(call->stack);
    if (seen.insert(call->stack).second && !stack.empty())
      trial.sites.push_back({fmt::format("{}:{}", stack.front().function, call->ordinal), stack});
  }

  Analysis analysis;
  std::set<StackId> seen;
  ProcessId failed_in{};
  bool has_unlisted_calls = false;
  Trial trial;
};

}  // namespace

ProcessTarget::ProcessTarget(std::vector<std::string> command, std::vector<std::string> run_arguments,
                             std::string peer)
    : command_(std::move(command)),
      run_arguments_(std::move(run_arguments)),
      peer_(std::move(peer)),
      nothing_(::open("/dev/null", O_RDWR | O_CLOEXEC)) {}

std::string ProcessTarget::reproduction(const std::string& fault) const {
  std::vector<std::string> argv{"rdmasan", "run", "--fail", fault, "--"};
  argv.insert(argv.end(), command_.begin(), command_.end());
  return shell_line(argv) + (peer_.empty() ? "" : fmt::format("  # with the peer: {}", peer_));
}

// Waits briefly, or until `fd` is readable. Returns false if a signal has come.
bool ProcessTarget::pause(int fd) {
  std::array<pollfd, 2> events{{{signals_.fd(), POLLIN, 0}, {fd, POLLIN, 0}}};
  ::poll(events.data(), events.size(), 50);
  if (const auto signal = signals_.take()) signal_ = signal->number;
  return signal_ == 0;
}

void ProcessTarget::start_peer(std::optional<Subprocess>& peer) const {
  peer.emplace(Launch{.argv = {"sh", "-c", peer_},
                      .input = nothing_.get(),
                      .output = nothing_.get(),
                      .errors = nothing_.get(),
                      .own_group = true,
                      .dies_with_us = true});
}

bool ProcessTarget::wait_for_listener(Subprocess& server, const std::set<std::string>& before) {
  for (const auto deadline = std::chrono::steady_clock::now() + max_wait_for_server;
       std::chrono::steady_clock::now() < deadline && !server.try_wait() && pause(server.fd());) {
    const std::set<std::string> now = listeners();
    if (!std::includes(before.begin(), before.end(), now.begin(), now.end())) return true;
  }
  return false;
}

std::optional<Trial> ProcessTarget::run(const std::string& fault, Time timeout) {
  const std::set<std::string> before = peer_.empty() ? std::set<std::string>() : listeners();
  std::optional<Subprocess> peer;
  // The first run finds out whether the peer is the server. A server starts first, and a client second.
  if (!peer_.empty() && peer_is_server_.value_or(true)) {
    start_peer(peer);
    const bool listens = wait_for_listener(*peer, before);
    if (!peer_is_server_) peer_is_server_ = listens;
    if (!*peer_is_server_) peer.reset();
  }

  const fs::path trace = folder_.path() / "trace";
  const UniqueFd output(
      ::open((folder_.path() / "output").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  std::vector<std::string> argv{own_executable(),
                                "run",
                                "--quiet",
                                "--trace",
                                trace,
                                "--timeout",
                                fmt::format("{}", seconds(timeout)),
                                fault.empty() ? "--list-sites" : "--fail=" + fault};
  argv.insert(argv.end(), run_arguments_.begin(), run_arguments_.end());
  argv.emplace_back("--");
  argv.insert(argv.end(), command_.begin(), command_.end());
  // These runs go wrong on purpose, so a lab must not collect their traces.
  Subprocess program(Launch{.argv = argv,
                            .environment = {"RDMASAN_LAB_TRACES="},
                            .input = nothing_.get(),
                            .output = output.get(),
                            .errors = output.get(),
                            .own_group = true});
  if (!peer_.empty() && !peer) {
    wait_for_listener(program, before);
    if (!program.try_wait()) start_peer(peer);
  }
  while (!program.try_wait()) {
    if (!pause(program.fd())) return std::nullopt;
  }

  Replay replay;
  std::string printed = try_read_file(folder_.path() / "output").value_or("");
  printed.erase(0, printed.size() - std::min(printed.size(), max_output_kept));
  trace::read(trace, replay);
  if (!replay.analysis.ledger().session().end) {
    const int code = program.wait().as_shell_code();
    const bool cannot_start = code == exit_code::cannot_run || code == exit_code::not_found;
    throw Failure(fmt::format("the run failed:\n{}", trim(printed)), "try the program under `rdmasan run`",
                  cannot_start ? code : exit_code::own_failure);
  }
  Trial& trial = replay.trial;
  trial.report = replay.analysis.report();
  trial.duration = replay.analysis.ledger().now();
  trial.blind_spots = replay.analysis.coverage().blind_spots(replay.analysis.ledger());
  trial.output = std::move(printed);
  if (replay.has_unlisted_calls) {
    trial.report.observed.unchecked.push_back(
        fmt::format("sites that are first reached after {} calls of their name", shim::max_calls_listed));
  }
  return std::move(trial);
}

}  // namespace rdmasan::sweep
