#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/prerequisite.hpp"

// A throwaway virtual machine with a real kernel and Soft-RoCE.
namespace rdmasan::lab {

// Inside a guest this names a folder on the host. Whatever collects events saves a trace there too, so that
// the host can judge it even if the guest dies.
inline constexpr const char* traces_variable = "RDMASAN_LAB_TRACES";

struct Request {
  std::string kernel = "debian";
  fs::path kernel_modules;            // the modules of a kernel that is given as an image
  std::vector<std::string> appended;  // further words for the kernel's command line
  std::vector<std::string> packages;  // Debian's, for the guest alone
  std::string disk;                   // the size of the scratch disk, if there is to be one
  std::vector<fs::path> modules;      // each replaces the stock module of its name, or is added
  std::string memory = "2G";          // a number of MiB, or with M or G
  unsigned cpus = 2;
  bool counts_instructions = false;                  // this takes the place of `cpus`
  std::optional<std::chrono::milliseconds> timeout;  // counted from the start of the command
  bool soft_roce = true;                             // false: no RDMA module is loaded
  fs::path console_log;                              // empty: kept only if the guest ends badly

  std::vector<std::string> command;  // empty, with no scenario: a shell
  std::string scenario;              // run under `rdmasan watch`; a bug has a default one
  std::string bug;
  bool control = false;                      // the bug's modules are built with the fix
  std::vector<std::string> watch_arguments;  // for a scenario's `rdmasan watch`

  // With either of these, the command or scenario runs as a trial of a sweep, under `watch`.
  std::string fault;  // a value of --fail
  fs::path
      trials_folder;  // the guest runs one trial after another, and its files, with traces/, are kept here
  bool is_trial() const { return !fault.empty() || !trials_folder.empty(); }
  // Returns whether the lab itself starts `watch` in the guest.
  bool is_watched() const { return is_trial() || (command.empty() && !(scenario.empty() && bug.empty())); }
};

// Gives the request the --fail of its bug, if it runs that bug's own workload.
void add_fault_of_bug(Request& request);
// Returns the arguments of `rdmasan lab` that make this request, apart from its timeout and console log.
std::vector<std::string> arguments_for(const Request& request);

enum class Ending { exited, crashed, hung, timed_out, interrupted };

struct Outcome {
  Ending ending = Ending::exited;
  int exit_code = 0;   // exited: the command's; interrupted: 128 + the signal
  std::string kernel;  // the guest's release
  std::string crash;  // the console's first oops, BUG or panic after the command started, whatever the ending
  std::string before_crash;  // what the console showed between the command's start and that crash
  fs::path console_log;      // where it was kept, if it was
  std::vector<fs::path> traces;
  TemporaryFolder folder;  // holds the traces
};

// It prints any ending but `exited`. Throws if a download, a build or the boot fails.
Outcome run(const Request& request);
// Does only the downloads and builds.
void prepare(const Request& request);

// The scenarios and bugs, as text for the user.
std::string catalogue();

std::vector<Prerequisite> prerequisites();

}  // namespace rdmasan::lab
