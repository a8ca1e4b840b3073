#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rdmasan {

// Control characters and invalid UTF-8 become \xNN, so that a name cannot steer a terminal or break a file.
std::string printable(std::string_view text);

// One word for a POSIX shell, quoted only where it has to be.
std::string shell_word(std::string_view text);
std::string shell_line(const std::vector<std::string>& words);

// Keeps empty pieces, except one after a final separator.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// "a, b and c". Past `limit` items, "a, b and 7 more".
std::string listed(std::vector<std::string> items, std::size_t limit = 8);

// A line for each row, with two spaces after the widest cell of each column.
std::string columns(const std::vector<std::vector<std::string>>& rows);

// "344 bytes", "12 KiB", "23.8 MiB".
std::string size_text(std::uint64_t bytes);

// "signal 11 (SIGSEGV)".
std::string signal_text(int signal);

// "1 error", "2 errors". The plural is the noun with an "s".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace rdmasan
