// The real `accelctl sim`, on networks.
#include <regex>

#include "tests/firmware-sim/model/sim_fixture.h"

namespace accelstat {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(SimNetwork, OnCoralTellsTheLatencyAndItsParts) {
  // 9 MB of weights in 47 x 47 folds of 200 cycles; 2.2 MB of them take 5 ms on the link.
  dir_.Write("big.csv", "Layer,M,N,K\nbig,rows,3000,3000\n");
  const std::string big = "--dim rows=10 big.csv --chip coral";
  const json result = SimJson(big + " --input-bytes 44000 --output-bytes 13600");
  EXPECT_EQ(result["latency_us"], 5860);
  EXPECT_EQ(result["latency_parts"], json::parse(R"({"compute_us": 883.598,
      "weight_streaming_us": 4116.402, "input_us": 100, "output_us": 200, "overhead_us": 560, "throttling_us": 0})"));
  EXPECT_EQ(result["streamed_weight_bytes"], 2'200'000);
  EXPECT_EQ(result["notes"].size(), 1u);
  EXPECT_EQ(result["layers"][0]["bound"], "link");

  const std::string text = Sim(big).out;
  EXPECT_THAT(text, ContainsRegex("\nweight streaming +4.116 +67.8 +2200000 bytes\n"));
  EXPECT_THAT(text, HasSubstr("The weights outgrow the cache"));
  EXPECT_THAT(text, HasSubstr("--input-bytes sets it"));
  EXPECT_THAT(Sim("net.csv --input-bytes 1").err, HasSubstr("only on a chip with a host link"));
  EXPECT_EQ(Sim("big.csv --dim rows").status, 2);
}

TEST_F(SimNetwork, WritesEveryReportOfScaleSim) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::regex row(R"((\d+, \d+, \d+), (\d+\.\d+), (\d+\.\d+), (\d+\.\d+),)");
  size_t reports = 0;
  for (const auto& file : std::filesystem::directory_iterator(SharedPath("networks/reports"))) {
    const std::string name = file.path().stem();
    SCOPED_TRACE(name);
    const auto parts = Split(name, '.');
    const auto array = Split(parts.at(1), '_');
    const std::string topology = SharedPath(fmt::format("networks/topologies/{}.csv", parts[0]));
    SimJson(fmt::format("{} --array {} --dataflow {} --report new/folder", ShellQuote(topology),
                        array[0], array.at(1)));
    const std::string our_text = Slurp(dir_ / "new/folder/COMPUTE_REPORT.csv");
    const std::string their_text = Slurp(file.path());
    const auto ours = Split(our_text, '\n'), theirs = Split(their_text, '\n');
    ASSERT_EQ(ours.size(), theirs.size());
    EXPECT_EQ(ours[0], theirs[0]);
    for (size_t i = 1; i < ours.size() && !theirs[i].empty(); ++i) {
      std::cmatch got, want;
      ASSERT_TRUE(std::regex_match(ours[i].begin(), ours[i].end(), got, row)) << ours[i];
      ASSERT_TRUE(std::regex_match(theirs[i].begin(), theirs[i].end(), want, row)) << theirs[i];
      EXPECT_EQ(got.str(1), want.str(1));
      for (int cell : {2, 3, 4}) EXPECT_NEAR(std::stod(got[cell]), std::stod(want[cell]), 1e-9);
    }
    ++reports;
  }
  EXPECT_EQ(reports, 19u);
}

TEST_F(SimNetwork, BuiltInMobileNetTakesScaleSimsCycles) {
  EXPECT_EQ(SimJson("mobilenet --array 32x32")["total_cycles"], 1'433'453);
}

TEST_F(SimNetwork, PrintsLayersAndMemories) {
  const json result = SimJson("net.csv --array 4x4");
  EXPECT_EQ(result["total_cycles"], 50);
  EXPECT_EQ(result["layers"][0]["name"], "first");
  EXPECT_EQ(result["layers"][0]["cycles"], 39);
  EXPECT_EQ(result["layers"][1]["mapping_efficiency_percent"], 100);
  EXPECT_EQ(result["memories"], json::parse(R"([
      {"name": "ifmap_sram", "read_bytes": 68, "written_bytes": 0},
      {"name": "filter_sram", "read_bytes": 34, "written_bytes": 0},
      {"name": "ofmap_sram", "read_bytes": 0, "written_bytes": 68},
      {"name": "dram", "read_bytes": 112, "written_bytes": 40}])"));

  const std::string text = Sim("net.csv --array 4x4 --layers").out;
  EXPECT_THAT(text, ContainsRegex("first +39 +2 +0 +28.85 +56.25 +24.46\n"));
  EXPECT_THAT(text, ContainsRegex("total +50 +3 +0 +26.50 +70.83 +21.72\n"));
  EXPECT_THAT(text, ContainsRegex("dram +112 +40\n.*\ndram is the minimum"));
  EXPECT_EQ(result["dram_is_minimum"], true);
}

TEST_F(SimNetwork, ChoosesTheArray) {
  const std::pair<std::string, const char*> cases[] = {
      {"", R"({"columns":128,"dataflow":"ws","rows":128})"},
      {"--chip rio --dataflow os", R"({"columns":128,"dataflow":"os","rows":128})"},
      {"--array 4096X1", R"({"columns":1,"dataflow":"ws","rows":4096})"},
      {"--config os.cfg", R"({"columns":3,"dataflow":"os","rows":2})"},
      {"--config os.cfg --dataflow IS", R"({"columns":3,"dataflow":"is","rows":2})"}};
  for (const auto& [flags, array] : cases) {
    EXPECT_EQ(SimJson("net.csv " + flags)["array"].dump(), array);
  }
}

TEST_F(SimNetwork, WarnsOnStandardError) {
  dir_.Write("sparse.csv", "Layer,M,N,K,Sparsity\na,1,2,3,2:4\n");
  const Outcome outcome = Sim("sparse.csv --config os.cfg");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("warning: os.cfg:4: SparsitySupport"));
  EXPECT_THAT(outcome.err, HasSubstr("warning: sparse.csv:"));
}

TEST_F(SimNetwork, BadFlagsAreWrongUsage) {
  for (const std::string flags :
       {"--array 32", "--array 0x4", "--array 4x4097", "--array 4x4x4", "--dataflow rs",
        "--model fast", "--duration 1", "--array 4x4 --config os.cfg",
        "--trace os.cfg --config os.cfg", "--sram 0", "--sram 1,2", "--sram 1.5", "--bandwidth 0",
        "--bandwidth 4 --sram none", "--sram 64 --chip coral", "--trace-detail"}) {
    const Outcome outcome = Sim("net.csv " + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, HasSubstr(flags.substr(0, flags.find(' '))));
  }
}

TEST_F(SimNetwork, ARefusedRunKeepsTheOldTrace) {
  dir_.Write("huge.csv", "Layer,M,N,K\na,1,1000000,1000000\n");
  dir_.Write("trace", "old");
  for (const auto& [arguments, error] :
       {std::pair{"huge.csv --array 1x1", "1000000000000 folds on a 1x1 array are past the limit"},
        {"net.csv --config missing.cfg", "missing.cfg"},
        {"net.csv --report os.cfg/under", "os.cfg/under: cannot make the folder"}}) {
    const Outcome outcome = Sim(std::string(arguments) + " --trace trace");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(error));
    EXPECT_EQ(Slurp(dir_ / "trace"), "old");
  }
}

TEST_F(SimNetwork, TracesLayersFoldsAndPhases) {
  SimJson("net.csv --array 4x4 --model equeue --trace trace");
  const std::map<std::string, std::vector<std::string>> expected = {
      {"layers", {"first 0+38", "second 38+14"}},
      {"folds", {"fold 0 (4x3) 0+21", "fold 1 (2x3) 21+17", "fold 0 (4x4) 38+14"}},
      {"array",
       {"load 0+4", "stream 4+10", "drain 14+7", "load 21+2", "stream 23+10", "drain 33+5",
        "load 38+4", "stream 42+2", "drain 44+8"}}};
  EXPECT_EQ(Spans("trace"), expected);
}

TEST_F(SimNetwork, ALongTraceHasOnlyLayers) {
  dir_.Write("long.csv", "Layer,M,N,K\na,1,1001,1000\n");
  EXPECT_THAT(Sim("long.csv --array 1x1 --trace trace").err, HasSubstr("only the layers"));
  const std::map<std::string, std::vector<std::string>> expected = {{"layers", {"a 0+2001999"}}};
  EXPECT_EQ(Spans("trace"), expected);
}

TEST_F(SimNetwork, OddNamesAndZeroCyclesGiveSoundOutput) {
  dir_.Write("odd.csv", "Layer,M,N,K\na\\b\x1b[2J,1,1,1\n");
  const json result = SimJson("odd.csv --array 1x1 --dataflow os");
  EXPECT_EQ(result["total_cycles"], 0);
  EXPECT_EQ(result["overall_util_percent"], 100);
  EXPECT_EQ(result["layers"][0]["name"], "a\\b\x1b[2J");
  EXPECT_THAT(Sim("odd.csv").out, testing::Not(HasSubstr("\x1b")));
}

TEST_F(SimNetwork, SpreadsheetSamplesGiveTheirCycles) {
  const auto sample = [](const std::string& name) {
    return ShellQuote(SourcePath("tests/data/networks/" + name + ".csv"));
  };
  // On 128x128: 36 folds x (3 x 128 + 128 - 2) - 1, and 1 x (3 x 128 + 64 - 2) - 1.
  for (const char* name : {"sum-row", "unnamed-sum-row"}) {
    const Outcome outcome = Sim(sample(name));
    EXPECT_THAT(outcome.out, HasSubstr(" 18804 cycles"));
    EXPECT_THAT(outcome.err, HasSubstr(".csv:4: skipping"));
  }
  // 31 x 190 output pixels, and 29 folds.
  EXPECT_EQ(SimJson(sample("two-strides") + " --array 32x32")["total_cycles"],
            29 * (3 * 32 + 31 * 190 - 2) - 1);
  const Outcome dropped = Sim(sample("dropped-layer"));
  EXPECT_EQ(dropped.status, 1);
  EXPECT_THAT(dropped.err, HasSubstr(".csv:3: column 2 (M): the cell is empty"));
}

}  // namespace
}  // namespace accelstat
