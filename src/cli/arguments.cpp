#include "cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <bit>

#include "base/failure.hpp"
#include "base/version.hpp"
#include "cli/commands.hpp"
#include "session/bisect.hpp"

namespace rdmasan::cli {
namespace {

struct Parsed {
  ReportOptions report;
  SessionOptions session;
  WatchOptions watch;
  RunOptions run;
  SweepOptions sweep;
  StatusOptions status;
  lab::Request lab;
  bool list = false;
  bool sweeps_lab = false;
  std::string bisect;
  std::vector<fs::path> files;
  std::string rule;
  std::optional<std::string> since;
};

Failure bad_usage(const std::string& cause, std::string_view command, int code = exit_code::usage) {
  return {cause, fmt::format("see `rdmasan {}{}--help`", command, command.empty() ? "" : " "), code};
}

CLI::Option* add_seconds(CLI::App& app, const std::string& name, auto& target, const std::string& help) {
  const auto store = [&target, name](double value) {
    if (!(value >= 0 && value <= 1e9))
      throw CLI::ValidationError(name, "takes seconds, from 0 to 1000000000");
    target = std::chrono::duration_cast<Time>(std::chrono::duration<double>(value));
  };
  return app.add_option_function<double>(name, store, help)->type_name("SECONDS");
}

CLI::Option* add_value(CLI::App& app, const char* name, const char* type, auto& target,
                       const std::string& help) {
  return app.add_option(name, target, help)->type_name(type);
}

// Each use of the option takes one value, so that it cannot swallow the arguments after it.
CLI::Option* add_repeatable(CLI::App& app, const char* name, const char* type, auto& target,
                            const std::string& help) {
  return add_value(app, name, type, target, help + "; repeatable")->allow_extra_args(false);
}

void add_report_options(CLI::App& app, ReportOptions& options) {
  add_repeatable(app, "--report", "[FORMAT:]FILE", options.reports,
                 "Write a report: text, json, junit, sarif or html, by default from the extension. - is "
                 "stdout. %h, %p and %r expand to host, pid and rank");
  const auto store = [&options](const std::string& level) {
    options.style.fail_on = level == "error" ? Severity::error : Severity::warning;
    if (level == "never") options.style.fail_on.reset();
  };
  app.add_option_function<std::string>("--fail-on", store,
                                       "The least finding that gives exit code 23 (default error)")
      ->check(CLI::IsMember({"error", "warning", "never"}))
      ->type_name("LEVEL");
  add_repeatable(app, "--suppressions", "FILE", options.suppressions,
                 "Silence the findings that its RULE:PATTERN lines match");
  add_value(app, "--gen-suppressions", "FILE", options.generated_suppressions,
            "Write suppressions for this run's findings");
  add_repeatable(app, "--baseline", "FILE", options.baselines,
                 "Silence the findings that this JSON report has");
  app.add_flag("--allow-no-rdma", options.style.allow_no_rdma, "Seeing no RDMA activity is not a failure");
  app.add_flag("--verbose", options.style.verbose, "Also show each QP's work requests, and every note");
  app.add_flag("--quiet", options.quiet, "Print no final text report, other than one named by --report");
}

CLI::Option* add_hang_after(CLI::App& app, SessionOptions& options) {
  return add_seconds(app, "--hang-after", options.hang_after,
                     "When a blocked teardown counts as stuck (default 10 in the kernel, 2 in user space)");
}

CLI::Option* add_checks(CLI::App& app, SessionOptions& options) {
  return app
      .add_option_function<std::string>(
          "--checks", [&options](const std::string& checks) { options.all_checks = checks == "all"; },
          "all (the default), or lifecycle, which leaves the data path untouched")
      ->check(CLI::IsMember({"all", "lifecycle"}).description(""))
      ->type_name("CHECKS");
}

void add_session_options(CLI::App& app, SessionOptions& options) {
  if (app.get_name() != "sweep") {
    add_value(app, "--trace", "FILE", options.trace,
              "Save the events for `rdmasan report`. %h, %p and %r expand");
  }
  if (app.get_name() == "watch" || app.get_name() == "run") {
    CLI::Option* size =
        add_value(app, "--trace-size", "SIZE", options.trace_piece_bytes,
                  "Split the trace into pieces of about this size, from 16K on. Full ones become FILE.1, "
                  "FILE.2 and so on")
            ->transform(CLI::AsSizeValue(false).description(""))
            ->check(CLI::Range(std::uint64_t{16} << 10, std::uint64_t{1} << 50).description(""))
            ->needs("--trace");
    add_value(app, "--trace-keep", "N", options.kept_trace_pieces,
              "Delete all but the newest N full pieces (default keep all)")
        ->check(CLI::NonNegativeNumber.description(""))
        ->needs(size);
    add_value(app, "--metrics", "ADDRESS", options.metrics,
              "Serve Prometheus metrics on PORT of loopback, or on IP:PORT");
  }
  add_seconds(app, "--timeout", options.timeout, "Write every report and exit with 124 after this long");
  app.add_option("COMMAND", options.command, "The command to run, after --");
  app.positionals_at_end();
}

// Returns the options, because a lab scenario passes them on to the `watch` in its guest.
std::vector<CLI::Option*> add_watch_options(CLI::App& app, Parsed& parsed) {
  WatchOptions& options = parsed.watch;
  const auto store_size = [&](std::size_t bytes) { options.collector.ring_bytes = std::bit_ceil(bytes); };
  return {add_checks(app, parsed.session), add_hang_after(app, parsed.session),
          add_seconds(app, "--settle", options.settle,
                      "The longest wait for pending releases after the command ends (default 30)"),
          app.add_option_function<std::size_t>("--buffer-size", store_size,
                                               "The kernel's event buffer, from 16K to 1G (default 16M)")
              ->transform(CLI::AsSizeValue(false).description(""))
              ->check(CLI::Range(std::size_t{16} << 10, std::size_t{1} << 30).description(""))
              ->type_name("SIZE"),
          add_repeatable(app, "--debug-dir", "FOLDER", options.collector.debug_folders,
                         "Look here too for vmlinux and modules with debug information")
              ->check(CLI::ExistingDirectory.description(""))};
}

// Returns the options that mean nothing outside a sweep.
std::vector<CLI::Option*> add_sweep_options(CLI::App& app, sweep::Options& options) {
  add_seconds(app, "--run-timeout", options.run_timeout,
              "How long one run of a sweep may take (default three plain runs and 5 s)");
  return {add_repeatable(app, "--only", "GLOB", options.only,
                         "Sweep only the sites whose call, calling function or module matches"),
          add_value(app, "--resume", "FILE", options.journal,
                    "Note each trial that finds nothing in this file, and skip those that it has")};
}

void add_lab_options(CLI::App& app, Parsed& parsed) {
  lab::Request& request = parsed.lab;
  add_value(app, "--kernel", "KERNEL", request.kernel,
            "debian (the default), a series such as debian-7.3, debug, or the path of a build tree, a .deb, "
            "an unpacked package or an image");
  add_value(app, "--kernel-modules", "FOLDER", request.kernel_modules,
            "The modules of a kernel image, if they are not beside it");
  add_repeatable(app, "--append", "WORDS", request.appended, "Add this to the kernel's command line");
  add_repeatable(app, "--package", "NAME", request.packages,
                 "Unpack this Debian package for the guest alone");
  add_value(app, "--disk", "SIZE", request.disk, "Mount an empty disk that allows O_DIRECT at /scratch");
  add_repeatable(app, "--module", "FILE.ko", request.modules, "Use this module in place of the stock one");
  add_value(app, "--memory", "SIZE", request.memory,
            "The guest's memory, in MiB or with M or G (default 2G)");
  add_value(app, "--cpus", "N", request.cpus, "The guest's processors (default 2)")
      ->check(CLI::Range(1, 255).description(""));
  app.add_flag("--count-instructions", request.counts_instructions,
               "Emulate one processor whose clock advances 8 ns with each instruction, for steady benchmarks")
      ->excludes("--cpus");
  app.add_flag("--no-rxe{false}", request.soft_roce, "Start with no RDMA module loaded");
  add_value(app, "--console-log", "FILE", request.console_log, "Keep the kernel's console output here");
  add_value(app, "--scenario", "NAME", request.scenario, "Run a ready workload under `watch`");
  CLI::Option* bug = add_value(app, "--bug", "NAME", request.bug, "Put a known bug back into its module");
  app.add_flag("--control", request.control, "Build the bug's module with the fix, for comparison")
      ->needs(bug);
  CLI::Option* bisect = app.add_flag(
      "--bisect{*:*}", parsed.bisect,
      "Exit with 0, 1 or 125, for `git bisect run`. With --bisect=RULE:PATTERN only that finding counts");
  CLI::Option* fail = add_value(app, "--fail", "CALL@CALLER[:N]", request.fault,
                                "Make the Nth such call of a module fail, as one trial of a sweep does");
  CLI::Option* sweep =
      app.add_flag(
             "--sweep", parsed.sweeps_lab,
             "Run the workload once for each call site of the kernel's RDMA users, with that call failing")
          ->excludes(fail, bisect, "--console-log");
  for (CLI::Option* option : add_sweep_options(app, parsed.sweep.engine)) option->needs(sweep);
  app.add_option("--trials-folder", request.trials_folder)->group("");  // hidden; a sweep uses it
  app.add_flag("--list", parsed.list, "Show the scenarios and bugs");
}

std::vector<std::string> as_arguments(const std::vector<CLI::Option*>& options) {
  std::vector<std::string> arguments;
  for (const CLI::Option* option : options) {
    for (const std::string& value : option->results()) arguments.push_back(option->get_name() + "=" + value);
  }
  return arguments;
}

// Returns the options, because a sweep passes them on to each of its runs.
std::vector<CLI::Option*> add_run_options(CLI::App& app, Parsed& parsed) {
  return {add_hang_after(app, parsed.session), add_checks(app, parsed.session),
          add_seconds(app, "--settle", parsed.run.settle,
                      "The longest wait for processes that outlast the program (default 5)"),
          add_repeatable(app, "--allow-unwatched", "GLOB", parsed.run.collector.allowed_unwatched,
                         "A program of this name may start without the shim, since it has no part in RDMA")};
}

std::function<int()> lab_action(const std::shared_ptr<Parsed>& parsed,
                                const std::vector<CLI::Option*>& for_watch) {
  if (parsed->list)
    return [] { return std::fputs(lab::catalogue().c_str(), stdout) < 0 ? exit_code::own_failure : 0; };
  lab::Request& request = parsed->lab;
  request.command = parsed->session.command;
  if (const auto timeout = parsed->session.timeout)
    request.timeout = std::chrono::duration_cast<std::chrono::milliseconds>(*timeout);
  request.watch_arguments = as_arguments(for_watch);
  if (parsed->sweeps_lab) {
    if (!parsed->session.trace.empty())
      throw bad_usage("a sweep saves no trace; give --trace with --fail", "lab");
    return [parsed] { return sweep_lab(parsed->lab, parsed->sweep.engine, parsed->report); };
  }
  if (const auto timeout = parsed->sweep.engine.run_timeout) {
    if (request.fault.empty() && request.bug.empty())
      throw bad_usage("--run-timeout requires --sweep or --fail", "lab");
    request.watch_arguments.push_back(fmt::format("--run-timeout={}", seconds(*timeout)));
  }
  if (!parsed->bisect.empty())
    return
        [parsed] { return bisect_lab(parsed->lab, parsed->bisect, parsed->session.trace, parsed->report); };
  return [parsed] { return run_lab(parsed->lab, parsed->session.trace, parsed->report); };
}

}  // namespace

std::function<int()> parse(std::vector<std::string> arguments) {
  const auto parsed = std::make_shared<Parsed>();
  CLI::App app(
      "A leak and lifecycle sanitizer for RDMA: which resource, who made it, and where its release is "
      "missing",
      "rdmasan");
  app.set_version_flag("--version", "rdmasan " + std::string(version));
  app.require_subcommand(0, 1);

  CLI::App& surveyor =
      *app.add_subcommand("status", "Say at once who holds what, and which teardown is blocked on what");
  add_value(surveyor, "--pid", "PID", parsed->status.pid, "Show only what this process holds")
      ->check(CLI::PositiveNumber.description(""));
  add_seconds(surveyor, "--hang-after", parsed->status.hang_after,
              "When a blocked teardown is an error (default 10)");
  surveyor.add_flag("--unguarded", parsed->status.is_unguarded,
                    "Without root, list the objects as `rdma resource` does. That crashes a kernel in which "
                    "an unloaded module has left one");

  CLI::App& watcher =
      *app.add_subcommand("watch", "Trace the kernel's RDMA users until COMMAND ends, or until Ctrl-C");
  add_watch_options(watcher, *parsed);
  add_value(watcher, "--pid", "PID", parsed->session.attached_to,
            "Follow this running process, with its own stacks, and not the kernel's users")
      ->check(CLI::PositiveNumber.description(""));
  // These hidden options are for the lab, whose guest is thrown away as soon as `watch` ends.
  watcher.add_option("--fail", parsed->watch.fault)->group("");
  add_seconds(watcher, "--run-timeout", parsed->watch.run_timeout, "")->group("");
  watcher.add_flag("--serve-trials", parsed->watch.serves_trials)->group("");
  watcher.add_flag("--detach-in-background", parsed->watch.detach_in_background)->group("");
  add_session_options(watcher, parsed->session);

  CLI::App& runner = *app.add_subcommand("run", "Trace a libibverbs or librdmacm program and its children");
  add_run_options(runner, *parsed);
  add_repeatable(runner, "--fail", "CALL[:N]", parsed->run.collector.faults,
                 "Make the program's Nth call of that name fail (default the first)");
  add_value(runner, "--share", "FOLDER", parsed->run.collector.shared_folder,
            "Make this folder for a container to mount, so that its programs are traced too");
  runner.add_flag("--abort-on-error", parsed->run.collector.aborts_on_error,
                  "Stop the program with SIGABRT in the call that is an error, for gdb or a core dump");
  runner.add_flag("--list-sites", parsed->run.collector.lists_sites)->group("");  // hidden; sweep uses it
  runner.add_option("--sweep-with-peer", parsed->run.collector.sweep_with_peer)->group("");
  add_session_options(runner, parsed->session);

  CLI::App& sweeper =
      *app.add_subcommand("sweep", "Run a program once for each RDMA call site, with that call failing");
  add_value(sweeper, "--peer", "COMMAND", parsed->sweep.peer,
            "A shell command for the other end, started for each run");
  add_sweep_options(sweeper, parsed->sweep.engine);
  const std::vector<CLI::Option*> for_run = add_run_options(sweeper, *parsed);
  add_session_options(sweeper, parsed->session);

  CLI::App& explainer =
      *app.add_subcommand("explain", "Diagnose a kernel's or a program's log, or a mail that quotes one");
  explainer.add_option("FILE", parsed->files,
                       "Logs or mails, plain or compressed (default the standard input)");

  CLI::App& reporter = *app.add_subcommand("report", "Judge saved traces");
  reporter.add_option("TRACE", parsed->files, "Files written with --trace, or their folders")->required();
  add_value(reporter, "--since", "TIME", parsed->since,
            "Also show what was gained since 10m ago, +10m into the session, 14:30 or a date");

  CLI::App& laboratory =
      *app.add_subcommand("lab", "Run COMMAND, a scenario or a shell in a throwaway VM with Soft-RoCE");
  add_lab_options(laboratory, *parsed);
  const std::vector<CLI::Option*> for_watch = add_watch_options(laboratory, *parsed);
  add_session_options(laboratory, parsed->session);

  CLI::App& rules = *app.add_subcommand("rules", "Describe the rules");
  rules.add_option("ID", parsed->rule, "One rule, in full");
  const CLI::App& checkup =
      *app.add_subcommand("doctor", "Say what this machine can do, and how to get the rest");
  for (CLI::App* judging : {&surveyor, &watcher, &runner, &sweeper, &explainer, &reporter, &laboratory})
    add_report_options(*judging, parsed->report);

  // CLI11 would interpret brackets and the like in COMMAND's words, so those words are kept from it.
  const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
  const std::vector<std::string> literal(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());
  const bool runs_command = !arguments.empty() && (arguments[0] == "watch" || arguments[0] == "run" ||
                                                   arguments[0] == "sweep" || arguments[0] == "lab");
  if (runs_command) arguments.erase(dashes, arguments.end());
  const auto chosen = [&] {
    return app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name();
  };
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return [] { return exit_code::ok; };
  } catch (const CLI::ParseError& error) {
    // To `git bisect run`, the usual code would mean that the commit is bad.
    const bool bisects =
        std::ranges::any_of(arguments, [](auto& word) { return word.starts_with("--bisect"); });
    throw bad_usage(error.what(), chosen(), bisects ? bisect_code::skip : exit_code::usage);
  }
  std::vector<std::string>& command = parsed->session.command;
  if (!command.empty() && command[0].starts_with('-'))
    throw bad_usage("unknown option " + command[0], chosen(),
                    parsed->bisect.empty() ? exit_code::usage : bisect_code::skip);
  if (runs_command) command.insert(command.end(), literal.begin(), literal.end());

  if (const char* folder = std::getenv(lab::traces_variable)) parsed->session.lab_traces = folder;
  parsed->sweep.engine.timeout = parsed->session.timeout;
  if (parsed->watch.serves_trials || !parsed->watch.fault.empty()) {
    // A failed call often leaves the peer to wait for a protocol's timeout, which is no hang.
    if (!parsed->session.hang_after) parsed->session.hang_after = std::chrono::seconds(30);
    if (watcher.count("--settle") == 0) parsed->watch.settle = std::chrono::seconds(10);
  }
  parsed->sweep.run_arguments = as_arguments(for_run);
  parsed->watch.collector.all_checks = parsed->run.collector.all_checks = parsed->session.all_checks;
  if (surveyor) return [parsed] { return status(parsed->status, parsed->report); };
  if (watcher) return [parsed] { return watch(parsed->watch, parsed->session, parsed->report); };
  if ((runner || sweeper) && command.empty()) throw bad_usage("name a program to run, after --", chosen());
  if (runner) return [parsed] { return run(parsed->run, parsed->session, parsed->report); };
  if (sweeper) return [parsed] { return run_sweep(parsed->sweep, parsed->session, parsed->report); };
  if (explainer) return [parsed] { return explain_logs(parsed->files, parsed->report); };
  if (reporter) return [parsed] { return report(parsed->files, parsed->since, parsed->report); };
  if (laboratory) return lab_action(parsed, for_watch);
  if (rules) return [parsed] { return describe_rules(parsed->rule); };
  if (checkup) return doctor;
  std::fputs(app.help().c_str(), stderr);
  return [] { return exit_code::usage; };
}

}  // namespace rdmasan::cli
