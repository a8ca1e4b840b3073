#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "explain/explainer.hpp"
#include "model/rules.hpp"
#include "output/formats/formats.hpp"
#include "output/suppressions/known_findings.hpp"
#include "story.hpp"

namespace rdmasan {
namespace {

using testing::HasSubstr;

Finding leak_in(const std::string& function) {
  Finding finding{
      .id = 1,
      .rule = &leak_rule,
      .owner = "rpcrdma",
      .message = "lost in " + function,
      .stacks = {{.stack = {{.function = function, .module = "rpcrdma", .file = "/src/net/verbs.c"}},
                  .owner = "rpcrdma"}}};
  finding.fingerprint = fingerprint_of(finding);
  return finding;
}

bool silences(const std::string& text, const Finding& finding) {
  const std::vector<Suppression> parsed = parse_suppressions(text, "file");
  return SuppressionIndex(parsed).candidates_for(finding).contains(0) && parsed.at(0).matches(finding);
}

TEST(SuppressionIndex, OffersFewOfManySimilarPatterns) {
  std::string text = "leak:[m]ake_*\nleak:*_pd\n";
  for (int i = 0; i < 10'000; ++i) text += fmt::format("leak:make_object_{}_*\n", i);
  const auto candidates =
      SuppressionIndex(parse_suppressions(text, "file")).candidates_for(leak_in("make_object_7777_pd"));
  EXPECT_THAT(candidates, testing::IsSupersetOf({0, 1, 7779}));
  EXPECT_LT(candidates.size(), 100);
}

struct Known : testing::Test {
  fs::path saved(const std::string& contents) const {
    replace_file(folder.path() / "known", contents);
    return folder.path() / "known";
  }
  TemporaryFolder folder;
};

TEST(Suppressions, MatchWholeNames) {
  const Finding finding = leak_in("ep_create.isra.0");
  for (const char* line : {"leak:rpcrdma", "leak:ep_*", "leak:ep_create", "*:rpc?dma", "leak:verbs.c",
                           "leak:net/*.c", "leak:^ep_create$", "leak:*"})
    EXPECT_TRUE(silences(line, finding)) << line;
  for (const char* line : {"growth:rpcrdma", "leak:rpc", "leak:erbs.c", "leak:create", "log-*:*"})
    EXPECT_FALSE(silences(line, finding)) << line;
  EXPECT_TRUE(silences("leak:ns::Pool::grow", leak_in("ns::Pool::grow(char*)")));
}

TEST(Suppressions, BadLinesAreNamed) {
  for (const char* line : {"rpcrdma", "leek:x", "leak:", ":x", "leak: # nothing"}) {
    EXPECT_THAT([&] { parse_suppressions(std::string("# fine\r\n\r\n") + line, "a.supp"); },
                testing::ThrowsMessage<Failure>(HasSubstr("a.supp:3: ")))
        << line;
  }
}

TEST(Suppressions, GeneratedOnesSilenceTheirFindingAndNoOther) {
  for (const char* function :
       {"ep_create", "main", "", "f(char*)::{lambda()#1}::operator[]", "a\n*:*\n #\xff\\", " x"}) {
    const Report report{.findings = {leak_in(function)}};
    const auto generated = parse_suppressions(generate_suppressions(report), "file");
    ASSERT_EQ(generated.size(), 1) << function;
    EXPECT_TRUE(generated[0].matches(report.findings[0])) << function;
    EXPECT_FALSE(generated[0].matches(leak_in("other"))) << function;
  }
}

TEST_F(Known, HitsAreCountedAndUnusedEntriesListed) {
  Report report{.findings = {leak_in("one"), leak_in("two")}};
  KnownFindings({saved("\xef\xbb\xbf leak : rpcrdma  # old\r\n\tgrowth:x\r\n")}, {}).apply(report);
  EXPECT_EQ(report.verdict(), Verdict::clean);
  EXPECT_THAT(text_report(report),
              testing::ContainsRegex("suppressed 2 findings by .*known:1: leak:rpcrdma\n.*unused "
                                     "suppression: .*known:2: growth:x\n.*clean, 2 suppressed"));
}

TEST_F(Known, AnEffectOfASuppressedCauseStillFailsAndIsToldInFull) {
  Story story;
  const auto link = story.connect("ulp");
  story.release({link.cq, link.cm_id});
  story.remove_device();
  Report report = story.finish();
  KnownFindings({saved("leak:make_qp")}, {}).apply(report);
  EXPECT_EQ(report.verdict(), Verdict::findings);
  EXPECT_THAT(text_report(report),
              testing::StartsWith("error[leak]: ulp never freed 1 protection domain on rxe0\n  it was"));
}

TEST_F(Known, BaselineSparesOnlyWhatIsOldAndNoWorse) {
  Report old{.findings = {leak_in("old"), leak_in("worse")}};
  old.findings[1].severity = Severity::note;
  Report report{.findings = {leak_in("old.cold"), leak_in("worse"), leak_in("new")}};
  KnownFindings({}, {saved(json_report(old))}).apply(report);
  EXPECT_TRUE(report.findings[0].suppressed);
  EXPECT_EQ(report.count(Severity::error), 2);
}

TEST_F(Known, BaselineOfEitherAgeTellsCrashesInTheSameFramesApart) {
  const auto crash = [](const std::string& header) {
    explain::Explainer explainer;
    explainer.read("log", "[ 1.000000] " + header +
                              "\n[ 1.000001] Call Trace:\n[ 1.000002]  rxe_put+0x1/0x2 [rdma_rxe]\n");
    return explainer.report();
  };
  const Report underflow = crash("refcount_t: underflow; use-after-free.");
  auto with_only_v1 = nlohmann::json::parse(json_report(underflow));
  with_only_v1["findings"][0].erase("fingerprints");
  for (const std::string& baseline : {json_report(underflow), with_only_v1.dump()}) {
    Report same = underflow, other = crash("BUG: kernel NULL pointer dereference, address: 0000000000000008");
    ASSERT_EQ(same.findings.at(0).fingerprint, other.findings.at(0).fingerprint);
    for (Report* report : {&same, &other}) KnownFindings({}, {saved(baseline)}).apply(*report);
    EXPECT_EQ(same.verdict(), Verdict::clean);
    EXPECT_EQ(other.verdict(), Verdict::findings);
  }
}

TEST(Fingerprints, AKernelHeadersWrapperIsSkippedInTheTextButNotInV1) {
  Finding finding = leak_in("ib_alloc_cq");
  finding.stacks[0].stack = {{"ib_alloc_cq", "rpcrdma", "include/rdma/ib_verbs.h"},
                             {"ep_create", "rpcrdma", "verbs.c"}};
  const std::string with_lines = fingerprint_of(finding);
  EXPECT_THAT(story(finding), HasSubstr("> ep_create"));
  for (Frame& frame : finding.stacks[0].stack) frame.file.clear();
  EXPECT_EQ(fingerprint_of(finding), with_lines);
}

TEST_F(Known, OtherFilesAreNoBaseline) {
  for (const std::string& text :
       {std::string(), std::string("{\"schema\": 1"), std::string("[]"),
        std::string(R"({"schema": 1, "findings": 3})"), std::string(R"({"schema": 2, "findings": []})"),
        std::string(100000, '[')}) {
    EXPECT_THAT([&] { KnownFindings({}, {saved(text)}); },
                testing::ThrowsMessage<Failure>(HasSubstr("the baseline ")))
        << text.substr(0, 40);
  }
  EXPECT_THAT([] { KnownFindings({"/dev/zero"}, {}); },
              testing::ThrowsMessage<Failure>(HasSubstr("/dev/zero")));
}

}  // namespace
}  // namespace rdmasan
