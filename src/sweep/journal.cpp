#include "sweep/journal.hpp"

#include <fcntl.h>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan::sweep {

Journal::Journal(const fs::path& path, const std::string& workload) : path_(path) {
  if (path.empty()) return;
  const std::string heading = "# These trials found nothing in a sweep of: " + printable(trim(workload));
  if (fs::exists(path) && !fs::is_regular_file(path))
    throw Failure(path.string() + " is not a regular file", "give --resume a new file", exit_code::usage);
  file_ = UniqueFd(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_)
    throw system_failure("cannot write " + path.string(), "give --resume a file in a writable folder");
  const std::string text = read_file(path);
  const std::vector<std::string_view> lines = split(text, '\n');
  if (lines.empty()) {
    add(heading);
  } else if (trim(lines.front()) != heading) {
    throw Failure(path.string() + " is not the record of a sweep with these arguments",
                  "repeat the earlier arguments, or give --resume a new file", exit_code::usage);
  } else if (!text.ends_with('\n')) {
    add("");
  }
  for (const std::string_view line : lines) faults_.emplace(trim(line));
}

void Journal::add(const std::string& line) {
  if (file_ && !write_all(file_.get(), line + '\n'))
    throw system_failure("cannot write " + path_.string(), "free some space, and resume the sweep");
}

}  // namespace rdmasan::sweep
