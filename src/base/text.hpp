#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rdmasan {

// Escapes control characters and invalid UTF-8 as \xNN, so that no name can steer a terminal or break a file.
std::string printable(std::string_view text);

// These quote words for a POSIX shell. A word that needs no quotes gets none.
std::string shell_word(std::string_view text);
std::string shell_line(const std::vector<std::string>& words);

// Keeps empty pieces, except one after a final separator.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// Returns "a, b and c", or "a, b and 7 more" if there are more than `limit` items.
std::string listed(std::vector<std::string> items, std::size_t limit = 8);

// Lays the rows out as a table, with two spaces after the widest cell of each column.
std::string columns(const std::vector<std::vector<std::string>>& rows);

// Returns a text such as "344 bytes", "12 KiB" or "23.8 MiB".
std::string size_text(std::uint64_t bytes);

// Returns a text such as "signal 11 (SIGSEGV)".
std::string signal_text(int signal);

// Returns a text such as "1 error" or "2 errors". The plural is always made by adding an "s".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace rdmasan
