// However a log travelled, its findings are the same.
#include <gtest/gtest.h>
#include <zlib.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <random>

#include "base/ascii.hpp"
#include "base/text.hpp"
#include "logs.hpp"

namespace rdmasan::explain {
namespace {

using Random = std::mt19937;
using Damage = std::function<std::string(const std::string&, Random&)>;

std::string each_line(const std::string& log, const std::function<std::string(std::string)>& change) {
  std::string changed;
  for (const std::string_view line : split(log, '\n')) changed += change(std::string(line)) + '\n';
  return changed;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != text.npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string prefixes(const std::string& log, Random& random) {
  constexpr auto forms = std::to_array<std::string_view>(
      {"", "<4>[   16.325774] ", "[   16.325774][ T4707] ", "[Fri Dec 25 11:42:28 2026] ",
       "4,754,16325774,-;",
       "Dec  5 11:42:28 host kernel: ", "2026-12-25T11:42:28+0000 host kernel: [   16.325774] ",
       "2026-12-25T11:42:28,325774+00:00 ", "kern  :warn  : [   16.325774] ", "[  +0.000012] "});
  const std::string_view prefix = forms[random() % forms.size()];
  // A healthy log with no prefix at all would rightly be no log.
  return "[    0.000000] Linux version\n" + each_line(log, [&](const std::string& line) {
           return std::string(prefix) + line.substr(line.find(']') + 1);
         });
}

// Changes each "+0x1/0x2".
std::string offsets(const std::string& log, const std::function<std::string(const std::string&)>& change) {
  return each_line(log, [&](std::string line) {
    const std::size_t at = line.find("+0x");
    if (at == line.npos) return line;
    const std::size_t length = line.find(' ', at) - at;
    return line.replace(at, length, change(line.substr(at, length)));
  });
}

std::string frames(const std::string& log, Random& random) {
  switch (random() % 4) {
    case 0: return offsets(log, [](const std::string&) { return ""; });
    case 1: return offsets(log, [](const std::string& offset) { return offset + " kernel/file.c:12"; });
    case 2:
      return offsets(
          log, [](const std::string&) { return " (./include/a.h:3 (discriminator 1) kernel/file.c:12)"; });
    default:
      return each_line(log, [](const std::string& line) {
        return has(line, "+0x") ? replaced(line, "]  ", "]  [<ffffffff81322945>] ") : line;
      });
  }
}

std::string without(const std::string& log, std::string_view patterns) {
  return each_line(log, [&](const std::string& line) { return fits_any(line, patterns) ? "" : line; });
}

std::string no_ends(const std::string& log, Random&) { return without(log, "*---[* *TASK>*"); }

std::string no_headers(const std::string& log, Random&) { return without(log, "*WARNING:* *Modules*"); }

std::string prose(const std::string& log, Random& random) {
  return each_line(log, [&](const std::string& line) {
    return random() % 12 != 0 ? line
                              : line + "\n\nIs this where ib_dealloc_pd() belongs? I think that it is.\n";
  });
}

std::string wrapped(const std::string& log, Random& random) {
  const std::size_t width = 40 + random() % 50;
  return each_line(log, [&](std::string line) {
    for (std::size_t start = 0; line.size() - start > width;) {
      const std::size_t space = line.rfind(' ', start + width);
      if (space == line.npos || space <= start) break;
      line[space] = '\n';
      start = space + 1;
    }
    return line;
  });
}

std::string quoted(const std::string& log, Random& random) {
  std::string marks;
  for (auto depth = 1 + random() % 4; depth > 0; --depth) marks += random() % 2 == 0 ? ">" : "> ";
  return "On Monday, someone wrote:\n" +
         each_line(log, [&](const std::string& line) { return marks + line; });
}

std::string flattened(const std::string& log, Random&) { return replaced(log, "\n", " "); }

std::string typography(const std::string& log, Random&) {
  return replaced(replaced(replaced(log, "/0x", "/0\u00d7"), "  ", "\u00a0 "), "---", "\u2014");
}

std::string colours(const std::string& log, Random&) {
  return each_line(log, [](const std::string& line) {
    return "\x1b[32m" + replaced(line, "RNING", "\x1b[01;31m\x1b[KRNING") + "\x1b[0m";
  });
}

std::string mbox(const std::string& log, Random& random) {
  std::string mail = random() % 2 == 0
                         ? "From a@example.org Mon\nContent-Transfer-Encoding: quoted-printable\n\n"
                         : "a=3Db\n";
  std::size_t column = 0;
  for (const char c : log) {
    const auto byte = static_cast<unsigned char>(c);
    const std::string code =
        c == '=' || byte > '~' || c == '\x1b' ? fmt::format("={:02X}", byte) : std::string(1, c);
    if (column + code.size() > 75 && c != '\n') {
      mail += "=\n";
      column = 0;
    }
    mail += code;
    column = c == '\n' ? 0 : column + code.size();
  }
  return mail;
}

std::string crlf(const std::string& log, Random&) { return replaced(log, "\n", "\r\n"); }

std::string byte_order_mark(const std::string& log, Random& random) {
  if (random() % 2 == 0 || std::any_of(log.begin(), log.end(), [](char c) { return (c & 0x80) != 0; }))
    return "\ufeff" + log;
  const bool big_endian = random() % 2 == 0;
  std::string wide = random() % 2 == 0 ? "" : big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : log) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

std::string gzipped(const std::string& log, Random&) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "log.gz";
  gzFile file = gzopen(path.c_str(), "wb1");
  gzwrite(file, log.data(), static_cast<unsigned>(log.size()));
  gzclose(file);
  return read_file(path);
}

// In the order in which they befall a log.
const std::vector<std::pair<std::string, Damage>> damages = {{"no headers", no_headers},
                                                             {"no ends", no_ends},
                                                             {"frames", frames},
                                                             {"prefixes", prefixes},
                                                             {"colours", colours},
                                                             {"prose", prose},
                                                             {"wrapped", wrapped},
                                                             {"quoted", quoted},
                                                             {"wrapped again", wrapped},
                                                             {"quoted again", quoted},
                                                             {"flattened", flattened},
                                                             {"typography", typography},
                                                             {"mbox", mbox},
                                                             {"CRLF", crlf},
                                                             {"BOM", byte_order_mark},
                                                             {"gzip", gzipped}};

// The kinds of report that the lab's stock kernel cannot be made to print.
std::string written_log() {
  return each_line(R"(unreferenced object 0xffff888100000100 (size 96):
  comm "kworker/0:1", pid 9, jiffies 4294900000 (age 10.000s)
  hex dump (first 8 bytes):
    00 00 00 00 00 00 00 00  ........
  backtrace:
 kmalloc_trace+0x21/0x90
 __ib_alloc_pd+0x31/0x100 [ib_core]
 iser_create_device+0x41/0x200 [ib_iser]
 ret_from_fork+0x1f/0x30
INFO: task rmmod:77 blocked for more than 120 seconds.
Call Trace:
 __schedule+0x11/0x900
 wait_for_completion+0x21/0x100
 __ib_drain_rq+0x31/0x100 [ib_core]
 srp_free_ch_ib+0x41/0x200 [ib_srp]
 ret_from_fork+0x1f/0x30
kworker/0:1: page allocation failure: order:5, mode:0xcc0(GFP_KERNEL)
Call Trace:
 warn_alloc+0x11/0x100
 __ib_alloc_cq+0x31/0x100 [ib_core]
 rds_ib_setup_qp+0x41/0x200 [rds_rdma]
 ret_from_fork+0x1f/0x30
unregister_netdevice: waiting for eth0 to become free. Usage count = 2
ref_tracker: eth0@0000000000000001 has 1/1 users at
 ib_device_set_netdev+0x11/0x100 [ib_core]
 siw_newlink+0x21/0x100 [siw]
 ret_from_fork+0x1f/0x30
BUG ib_mad (Not tainted): Objects remaining in ib_mad on __kmem_cache_shutdown()
Call Trace:
 kmem_cache_destroy+0x11/0x100
 ib_mad_cleanup+0x21/0x100 [ib_core])",
                   [](const std::string& line) { return "[   16.325774] " + line; });
}

class DamagedLog : public testing::TestWithParam<std::string_view> {
 protected:
  void expect_the_same(const std::string& damaged, const std::string& how) {
    const Report report = explained(damaged);
    EXPECT_EQ(brief(report), brief(expected_)) << how;
    EXPECT_EQ(report.verdict(), expected_.verdict()) << how;
  }

  const std::string log_ = GetParam() == "written" ? written_log() : fixture(GetParam());
  const Report expected_ = explained(log_);
};

TEST_P(DamagedLog, SurvivesEachDamage) {
  for (const auto& [name, damage] : damages) {
    for (unsigned seed = 0; seed < 8; ++seed) {
      Random random(seed);
      expect_the_same(damage(log_, random), fmt::format("{}, seed {}", name, seed));
    }
  }
}

TEST_P(DamagedLog, SurvivesATerminalsFolding) {
  for (const std::size_t width : {60, 72, 80, 100, 132}) {
    const auto fold = [width](std::string line) {
      for (std::size_t at = width; at < line.size(); at += width + 1) line.insert(at, "\n");
      return line;
    };
    expect_the_same(each_line(log_, fold), fmt::format("{} columns", width));
  }
}

TEST_P(DamagedLog, SurvivesAnyPrefix) {
  for (const std::string_view form :
       {"node7: {1}", "{0}:{1}", "{0:6}\t{1}", "[10:11:12.{0}] {1}", "May 11 07:49:55 192.0.2.1 {1}",
        "2026-12-25T10:11:12.{0}Z {1}", "[Fr Dez 25 11:42:28 2026] {1}", "[   16.325774] host kernel: {1}"}) {
    int number = 0;
    const auto prefixed = [&](const std::string& line) {
      return fmt::format(fmt::runtime(form), ++number, line.substr(line.find(']') + 1));
    };
    expect_the_same("[    0.000000] Linux version\n" + each_line(log_, prefixed), std::string(form));
  }
}

TEST_P(DamagedLog, SurvivesSeveralAtOnce) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Random random(seed);
    std::string log = log_;
    std::string how = fmt::format("seed {}", seed);
    for (const auto& [name, damage] : damages) {
      if (random() % 3 != 0) continue;
      log = damage(log, random);
      how += ", " + name;
    }
    expect_the_same(log, how);
  }
}

INSTANTIATE_TEST_SUITE_P(Lab, DamagedLog,
                         testing::Values("rpcrdma-pd.txt", "nvmet-qp-leak.txt", "sysrq-panic.txt",
                                         "healthy.txt", "adapter-failure.txt"));
INSTANTIATE_TEST_SUITE_P(Written, DamagedLog, testing::Values("written"));

TEST(WrittenLog, HoldsOneReportOfEachKind) {
  const std::vector<std::string> expected = {
      "error log-kmemleak pd ib_iser 1 96", "error log-hung-task qp ib_srp 1",
      "error log-refcount-wait other siw 1", "error log-slab other ib_core 1",
      "warning log-oom cq rds_rdma 1"};
  EXPECT_EQ(brief(explained(written_log())), expected);
}

}  // namespace
}  // namespace rdmasan::explain
