#include "lab/vm/machine.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <csignal>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

// A panic ends QEMU. The timer check fails on a busy host. brd's sizes are here because it may be built in.
constexpr const char* kernel_command_line =
    "quiet panic=-1 no_timer_check mitigations=off printk.time=1 "
    "brd.rd_nr=4 brd.rd_size=65536";

std::string option_value(const fs::path& path) {
  std::string value;
  for (const char c : path.string()) value.append(c == ',' ? 2 : 1, c);
  return value;
}

void share(std::vector<std::string>& arguments, std::string_view tag, const fs::path& folder, bool writable) {
  if (folder.empty()) return;
  arguments.insert(arguments.end(),
                   {"-fsdev",
                    fmt::format("local,id={},path={},security_model=none,multidevs=remap,readonly={}", tag,
                                option_value(folder), writable ? "off" : "on"),
                    "-device", fmt::format("virtio-9p-pci,fsdev={0},mount_tag={0}", tag)});
}

}  // namespace

unsigned parse_size(std::string_view text, unsigned min_mib, std::string_view what) {
  constexpr unsigned max_mib = 1U << 22;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const std::string_view unit(end, text.end());
  const std::uint64_t scale = unit == "G" || unit == "g"                   ? 1024
                              : unit.empty() || unit == "M" || unit == "m" ? 1
                                                                           : 0;
  const std::uint64_t mib = number * scale;
  if (error == std::errc() && mib >= min_mib && mib <= max_mib) return mib;
  throw Failure(fmt::format("`{}` is not a size of {} for the guest", printable(text), what),
                fmt::format("give at least {}M, such as 1024, 1024M or 4G", min_mib), exit_code::usage);
}

bool kvm_is_offered() {
  return ::access("/dev/kvm", R_OK | W_OK) == 0 &&
         cpu::can_virtualise(try_read_file("/proc/cpuinfo").value_or(""));
}

std::vector<std::string> qemu_arguments(const Hardware& hardware, int channel_fd) {
  const std::vector<std::pair<const char*, std::string>> options = {
      {"-machine", cpu::qemu_machine},
      {"-accel", hardware.kvm ? "kvm" : "tcg"},
      {"-cpu", hardware.kvm ? "host" : cpu::qemu_cpu},
      {"-smp", std::to_string(hardware.cpus)},
      {"-m", fmt::format("{}M", hardware.memory_mib)},
      {"-display", "none"},
      {"-nic", "none"},
      {"-kernel", hardware.kernel},
      {"-initrd", hardware.initramfs},
      {"-append", fmt::format("console={} {} {}", cpu::console, kernel_command_line, hardware.appended)},
      {"-chardev", "file,id=console,append=on,path=" + option_value(hardware.serial_file)},
      {"-serial", "chardev:console"},
      {"-chardev", fmt::format("socket,id=agent,fd={}", channel_fd)},
      {"-device", "virtio-serial-pci,max_ports=2"},
      {"-device", "virtserialport,chardev=agent,nr=1"},
  };
  std::vector<std::string> arguments = {"-nodefaults", "-no-user-config", "-no-reboot"};
  for (const auto& [name, value] : options) arguments.insert(arguments.end(), {name, value});
  // Each instruction takes 8 ns, and an idle guest jumps to its next timer.
  if (hardware.counts_instructions) arguments.insert(arguments.end(), {"-icount", "shift=3,sleep=off"});
  if (!hardware.disk.empty())
    arguments.insert(arguments.end(),
                     {"-drive", "if=virtio,format=raw,cache=unsafe,file=" + option_value(hardware.disk)});
  share(arguments, "host", "/", false);
  share(arguments, "packages", hardware.package_layer, false);
  share(arguments, "folder", hardware.shared_folder, true);
  share(arguments, "traces", hardware.traces_folder, true);
  return arguments;
}

Machine::Machine(const Hardware& hardware) : messages_(::memfd_create("qemu", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (!messages_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_failure("cannot make a connection to the guest");
  }
  channel_.emplace(UniqueFd(ends[0]));
  const UniqueFd guest_end(ends[1]);
  const UniqueFd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  std::vector<std::string> argv = qemu_arguments(hardware, guest_end.get());
  argv.insert(argv.begin(), required_program(cpu::qemu_program, cpu::qemu_package));
  qemu_.emplace(Launch{.argv = argv,
                       .input = nothing.get(),
                       .output = messages_.get(),
                       .errors = messages_.get(),
                       .inherited = {guest_end.get()},
                       .own_group = true,
                       .dies_with_us = true});
}

void Machine::power_off() {
  qemu_->send(SIGKILL);
  qemu_->wait();
}

std::optional<std::string> Machine::own_failure() {
  const ExitStatus status = qemu_->wait();
  const std::string messages = read_file(fmt::format("/proc/self/fd/{}", messages_.get()));
  // QEMU exits with 0 after a SIGTERM too.
  if (status.ok() && messages.find("terminating on signal") == std::string::npos) return std::nullopt;
  if (status.signal != 0) return fmt::format("QEMU was killed by signal {}", status.signal);
  return "QEMU failed:\n" + last_lines(messages, 10);
}

}  // namespace rdmasan::lab
