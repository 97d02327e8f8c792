#include <nlohmann/json.hpp>

#include "firmware-sim/equeue/gzip.h"
#include "tests/support/process.h"

namespace accelstat::equeue {
namespace {

std::string Sample() { return ShellQuote(SourcePath("tests/data/equeue/pipeline.mlir")); }

// A tile is read from four banks in 2 x 100 cycles and worked on for 2, so the last is sent at
// 4 x 202. Its 256 bits take 4 cycles, and the second core 1 more: 813.
TEST(SimCommand, ReportsTheSampleAndTracesIt) {
  const TempDir dir;
  const auto report = nlohmann::json::parse(
      Output(fmt::format("accelctl sim {} --json --trace {}", Sample(), dir / "t.json")));
  EXPECT_EQ(report["total_cycles"], 813);
  EXPECT_EQ(report["executors"][1]["name"], "tile.dma");
  EXPECT_EQ(report["executors"][1]["busy_cycles"], 800);
  EXPECT_EQ(report["executors"][3]["stall_cycles"], 809);
  EXPECT_FALSE(report["memories"][0].contains("bytes_read"));
  EXPECT_EQ(report["memories"][0]["read_bytes"], 128);
  EXPECT_EQ(report["connections"][0]["written_bytes"], 128);

  int post = -1;
  int stalled = 0;
  for (const auto& event : nlohmann::json::parse(Slurp(dir / "t.json"))) {
    if (event["name"] == "thread_name" && event["args"]["name"] == "post") post = event["tid"];
    if (event["name"] == "stall" && event["tid"] == post) stalled += event["dur"].get<int>();
  }
  EXPECT_EQ(stalled, 809);
}

TEST(SimCommand, ReadsTheSampleHoweverItWasSaved) {
  const TempDir dir;
  for (const char* filter : {"cat", "gzip", "sed 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/; s/  /\\t/g'",
                             "iconv -t utf-16", "split -l 9 --filter=gzip"}) {
    EXPECT_THAT(Output(fmt::format("{} <{} >{} && accelctl sim {}", filter, Sample(),
                                   dir / "a.mlir", dir / "a.mlir")),
                testing::HasSubstr(": 813 cycles"))
        << filter;
  }
}

TEST(Gunzip, RefusesDamageAndExcess) {
  const std::string packed = Output("head -c 1000000 /dev/zero | gzip");
  EXPECT_EQ(Must(Gunzip(packed, 1'000'000)).size(), 1'000'000u);
  EXPECT_EQ(ErrorOf(Gunzip(packed, 999'999)), "inflates to more than the limit of 999999 bytes");
  EXPECT_EQ(ErrorOf(Gunzip(packed.substr(0, 50), 1'000'000)),
            "byte 50: damaged gzip data: it ends too soon");
}

}  // namespace
}  // namespace accelstat::equeue
