#include "output/formats/formats.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "story.hpp"

namespace rdmasan {
namespace {

Report leak_by(const std::string& owner) {
  Story story;
  const auto link = story.connect(owner);
  story.release({link.cq, link.cm_id});
  story.pass(3200ms);
  story.remove_device();
  return story.finish();
}

TEST(TextReport, TellsOneStoryCauseFirst) {
  EXPECT_EQ(text_report(leak_by("ulp")), R"(error[leak]: ulp never freed 1 queue pair on rxe0
  it was still alive when the device was removed, 3.2 s after it was made
  created:
    ib_verb  ib_core
  > make_qp  ulp
  the rest of its connection (1 CQ and 1 cm_id) was released; the CQ in:
    ib_verb    ib_core
  > tear_down  ulp
  hint: that path does not call ib_destroy_qp or rdma_destroy_qp for it
  with it, error[leak]: ulp never freed 1 protection domain on rxe0
    > make_pd  ulp

rdmasan: 2 errors; 4 objects created, 2 released, no events lost
)");
}

TEST(JsonReport, HasTheFieldsOfTheContract) {
  const auto report = nlohmann::json::parse(json_report(leak_by("ulp")));
  EXPECT_EQ(report["schema"], 1);
  EXPECT_EQ(report["verdict"], "findings");
  EXPECT_EQ(report["command"],
            nlohmann::json::parse(R"({"argv": ["workload"], "exit_code": 0, "signal": null})"));
  EXPECT_EQ(report["observed"]["destroyed"], 2);
  const auto& pd = report["findings"][1];
  EXPECT_EQ(pd["resource"], "pd");
  EXPECT_EQ(pd["caused_by"], 1);
  EXPECT_TRUE(pd["bytes"].is_null());
  EXPECT_EQ(pd["stacks"]["created"][1]["function"], "make_pd");
  EXPECT_TRUE(pd["stacks"]["created"][1]["line"].is_null());
}

TEST(Formats, NamesStayHarmless) {
  const Report report = leak_by("evil\x1b[2J\xff\n\"");
  for (const Format& format : all_formats) {
    EXPECT_EQ(format.render(report, {}).find_first_of("\x1b\xff"), std::string::npos) << format.name;
  }
}

}  // namespace
}  // namespace rdmasan
