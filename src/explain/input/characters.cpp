#include "explain/input/characters.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

struct Substitute {
  std::string_view damaged;
  std::string_view plain;
};

// The first that fits applies. The single bytes are those of Windows-1252.
constexpr auto substitutes = std::to_array<Substitute>({
    {"\u00a0", " "}, {"\u00d7", "x"}, {"\u00ad", ""},   {"\ufeff", ""},   {"\u200b", ""},   {"\u200e", ""},
    {"\u2002", " "}, {"\u2003", " "}, {"\u2007", " "},  {"\u2009", " "},  {"\u202f", " "},  {"\u3000", " "},
    {"\u2010", "-"}, {"\u2011", "-"}, {"\u2212", "-"},  {"\u2013", "-"},  {"\u2014", "--"}, {"\u2026", "..."},
    {"\u2018", "'"}, {"\u2019", "'"}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2028", "\n"}, {"\u2502", " "},
    {"\xa0", " "},   {"\xd7", "x"},   {"\x93", "\""},   {"\x94", "\""},   {"\x92", "'"},    {"&gt;", ">"},
    {"&lt;", "<"},   {"&amp;", "&"},  {"&quot;", "\""}, {"&nbsp;", " "},  {"&#34;", "\""},  {"&#39;", "'"},
    {"&#43;", "+"},  {"<br>", "\n"},  {"<br/>", "\n"},  {"<br />", "\n"}, {"<pre>", " "},   {"</pre>", " "},
    {"#012", "\n"},  {"#011", " "},   {"#015", " "},    {"\\x0a", "\n"},  {"\\x09", " "},   {"\\n", "\n"},
    {"\\r", " "},    {"\\t", " "},    {"\\\"", "\""},   {"\\/", "/"},     {"\\_", "_"},     {"\\[", "["},
    {"\\]", "]"},    {"^M", " "},     {"\r", "\n"},     {"`", " "},       {"\n", "\n"},     {"**", ""},
});

// Whether a byte is printable, and begins nothing that is to be replaced.
constexpr auto is_ordinary = [] {
  std::array<bool, 256> table{};
  for (std::size_t byte = ' '; byte < 0x7f; ++byte) table[byte] = true;
  for (const Substitute& known : substitutes) table[static_cast<unsigned char>(known.damaged[0])] = false;
  return table;
}();

// The length of the colour code that starts the text, raw or as a pager or syslog shows it, or 0.
std::size_t colour_length(std::string_view text) {
  if (!is_one_of(text[0], "\x1b^#\\")) return 0;
  for (const std::string_view opening : {"\x1b[", "^[[", "#033[", "\\x1b[", "\\033[", "\\u001b["}) {
    if (!text.starts_with(opening)) continue;
    const std::size_t end = text.substr(0, 32).find_first_not_of("0123456789;?", opening.size());
    return end == text.npos ? opening.size() : end + 1;
  }
  return 0;
}

// `journalctl -o json` and `-o export` bury the message among other fields. The result may be `parsed`.
std::string_view journal_message(std::string_view line, std::string& parsed) {
  constexpr std::string_view exported = "MESSAGE=";
  constexpr std::string_view key = "\"MESSAGE\"";
  if (stripped(line, " \t").starts_with(exported)) return line.substr(line.find(exported) + exported.size());
  const std::size_t at = line.find(key);
  if (at == line.npos) return line;
  if (const auto entry = nlohmann::json::parse(line, nullptr, false); entry.contains("MESSAGE")) {
    // The journal writes a message that is not printable as an array of bytes.
    for (const nlohmann::json& part : entry["MESSAGE"]) {
      if (part.is_string()) parsed += part.get<std::string>();
      if (part.is_number_unsigned()) parsed += part.get<char>();
    }
    return parsed;
  }
  // The line is one field of pretty-printed JSON, or it was quoted or cut.
  const std::size_t quote = line.find('"', at + key.size());
  if (quote == line.npos) return line;
  std::size_t end = quote + 1;
  while (end < line.size() && line[end] != '"') end += line[end] == '\\' ? 2 : 1;
  return line.substr(quote + 1, end - quote - 1);
}

}  // namespace

void append_plain_characters(std::string& plain, std::string_view line) {
  std::string parsed;
  line = journal_message(line, parsed);
  while (!line.empty()) {
    const auto byte = static_cast<unsigned char>(line[0]);
    const bool is_printable = byte >= ' ' && byte < 0x7f;
    if (is_ordinary[byte]) {
      const auto* end =
          std::find_if_not(line.begin(), line.end(), [](unsigned char c) { return is_ordinary[c]; });
      plain.append(line.data(), end - line.begin());
      line.remove_prefix(end - line.begin());
    } else if (const std::size_t length = colour_length(line)) {
      line.remove_prefix(length);
    } else {
      const auto* known = std::ranges::find_if(substitutes, [&](const Substitute& s) {
        return s.damaged[0] == line[0] && line.starts_with(s.damaged);
      });
      if (known != substitutes.end()) {
        plain += known->plain;
      } else if (byte != 0) {
        plain += is_printable ? line[0] : ' ';
      }
      line.remove_prefix(known == substitutes.end() ? 1 : known->damaged.size());
    }
  }
}

}  // namespace rdmasan::explain
