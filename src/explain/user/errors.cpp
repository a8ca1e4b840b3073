#include "explain/user/errors.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "base/ascii.hpp"
#include "explain/operations.hpp"

namespace rdmasan::explain {
namespace {

struct KnownError {
  int number;
  std::string name;  // these two are as `spaced_words` gives them
  std::string description;
};

// The errors that verbs return.
const std::vector<KnownError>& known_errors() {
#define RDMASAN_ERROR(name) \
  KnownError { name, spaced_words(#name), spaced_words(std::strerror(name)) }
  static const std::vector<KnownError> errors{
      RDMASAN_ERROR(ENOMEM),        RDMASAN_ERROR(EINVAL),          RDMASAN_ERROR(EBUSY),
      RDMASAN_ERROR(EFAULT),        RDMASAN_ERROR(EPERM),           RDMASAN_ERROR(EACCES),
      RDMASAN_ERROR(ENOENT),        RDMASAN_ERROR(EREMOTEIO),       RDMASAN_ERROR(EIO),
      RDMASAN_ERROR(EAGAIN),        RDMASAN_ERROR(ENODEV),          RDMASAN_ERROR(ENOSPC),
      RDMASAN_ERROR(ENFILE),        RDMASAN_ERROR(EMFILE),          RDMASAN_ERROR(ENOSYS),
      RDMASAN_ERROR(EOPNOTSUPP),    RDMASAN_ERROR(EPROTONOSUPPORT), RDMASAN_ERROR(ETIMEDOUT),
      RDMASAN_ERROR(ENETUNREACH),   RDMASAN_ERROR(EHOSTUNREACH),    RDMASAN_ERROR(EADDRINUSE),
      RDMASAN_ERROR(EADDRNOTAVAIL), RDMASAN_ERROR(ECONNREFUSED),    RDMASAN_ERROR(ECONNRESET),
      RDMASAN_ERROR(ENODATA),       RDMASAN_ERROR(EBADF),           RDMASAN_ERROR(EEXIST)};
#undef RDMASAN_ERROR
  return errors;
}

// A bare 1 or -1 says only that the call failed.
int numbered_error(std::string_view words) {
  for (const std::string_view key :
       {" errno ", " error ", " err ", " rc ", " ret ", " returned ", " with "}) {
    const std::size_t at = words.find(key);
    const auto number = at == words.npos ? std::nullopt : leading_number(words.substr(at + key.size()));
    if (!number || (*number == 1 && key != " errno ")) continue;
    for (const KnownError& error : known_errors()) {
      if (static_cast<std::uint64_t>(error.number) == *number) return error.number;
    }
  }
  return 0;
}

}  // namespace

int error_in(std::string_view text) {
  const std::string words = spaced_words(text);
  for (std::string_view rest = words; rest.size() > 1; rest.remove_prefix(rest.find(' ', 1))) {
    for (const KnownError& error : known_errors()) {
      if (rest[1] == error.description[1] && rest.starts_with(error.description)) return error.number;
      if (rest[1] == 'e' && rest.starts_with(error.name)) return error.number;
    }
  }
  return numbered_error(words);
}

bool starts_with_error(std::string_view text) {
  const std::string words = spaced_words(text);
  return std::ranges::any_of(known_errors(),
                             [&](const KnownError& e) { return words.starts_with(e.description); });
}

}  // namespace rdmasan::explain
