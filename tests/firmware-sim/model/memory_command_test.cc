// `accelctl sim` with SRAMs, a bandwidth and energy, and `accelctl sweep`.
#include "tests/firmware-sim/model/sim_fixture.h"

namespace accelstat {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

// The cells of each row, by heading.
std::vector<std::map<std::string, std::string>> CsvRows(const std::string& text) {
  const std::vector<std::string_view> lines = Split(Trim(text), '\n');
  const std::vector<std::string_view> headings = Split(lines.at(0), ',');
  std::vector<std::map<std::string, std::string>> rows(lines.size() - 1);
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::vector<std::string_view> cells = Split(lines[row + 1], ',');
    EXPECT_EQ(cells.size(), headings.size());
    for (size_t i = 0; i < cells.size(); ++i)
      rows[row][std::string(Trim(headings.at(i)))] = Trim(cells[i]);
  }
  return rows;
}

TEST_F(SimNetwork, ReportsAreScaleSimsWhereTheyAreModelled) {
  SKIP_WITHOUT_SHARED_DATA();
  size_t equal = 0;
  for (const std::string name : {"ws_calc_2k", "ws_calc_64k", "os_calc_2k", "is_calc_8k"}) {
    const std::string folder = SharedPath("networks/memory/" + name);
    SimJson(
        fmt::format("{0}/topology.csv --config {0}/config.cfg --report out", ShellQuote(folder)));
    for (const std::string file : {"/BANDWIDTH_REPORT.csv", "/DETAILED_ACCESS_REPORT.csv"}) {
      const std::string our_text = Slurp(dir_ / "out" + file), their_text = Slurp(folder + file);
      EXPECT_EQ(Split(our_text, '\n')[0], Split(their_text, '\n')[0]);
      const auto ours = CsvRows(our_text), theirs = CsvRows(their_text);
      ASSERT_EQ(ours.size(), theirs.size());
      for (size_t layer = 0; layer < ours.size(); ++layer) {
        for (const auto& [heading, cell] : ours[layer]) {
          // SCALE-Sim divides by a span of DRAM cycles that is not modelled.
          if (cell.empty() || heading.ends_with("DRAM BW")) continue;
          EXPECT_EQ(cell, theirs[layer].at(heading)) << name << " " << layer << " " << heading;
          ++equal;
        }
      }
    }
  }
  EXPECT_EQ(equal, 4u * 4 * (4 + 13));
}

TEST_F(SimNetwork, TellsTheStallsAndTracesTheTransfers) {
  // The example that memory_test.cc works out.
  dir_.Write("long.csv", "Layer,M,N,K\nlong,150,1,10\n");
  const std::string run = "long.csv --array 10x1 --sram 1 --bandwidth 4";
  const json result = SimJson(run + " --trace trace --report out");
  EXPECT_EQ(result["total_cycles"], 3 + 168 + 204 + 3);
  EXPECT_EQ(result["layers"][0]["bound"], "ifmap");
  EXPECT_EQ(result["layers"][0]["dram_bytes"],
            json::parse(R"({"ifmap":1500,"filter":10,"ofmap":150})"));
  EXPECT_THAT(Sim(run).out, HasSubstr("168 computing, 204 stalled, 3 filling, 3 draining"));
  EXPECT_THAT(Sim(run).out, ContainsRegex("\nlong +378 +3 +204 +3 +[0-9.]+ +ifmap +1510 +150 "));

  auto spans = Spans("trace");
  EXPECT_THAT(spans["ifmap port"], testing::ElementsAre("read 0+3", "read 3+372"));
  EXPECT_THAT(spans["ofmap port"], testing::ElementsAre("write 13+35", "write 375+3"));
  EXPECT_THAT(spans["array"], testing::ElementsAre("stall 0+3", "load 3+10", "stream 13+158",
                                                   "stall 171+204", "stall 375+3"));
  const json layer = json::parse(Slurp(dir_ / "trace")).back()["args"];
  EXPECT_EQ(layer["m"], 150);
  EXPECT_NEAR(layer["overall_util_percent"], 100.0 * 1500 / (378 * 10), 0.005);

  // The reports leave out the first 500 inputs, and the port can go on only after the load.
  EXPECT_EQ(CsvRows(Slurp(dir_ / "out/COMPUTE_REPORT.csv")).at(0)["Total Cycles"], "258");
  EXPECT_EQ(CsvRows(Slurp(dir_ / "out/DETAILED_ACCESS_REPORT.csv")).at(0)["DRAM IFMAP Start Cycle"],
            "-125.0");
}

TEST_F(SimNetwork, FlagsOverrideTheFilesMemory) {
  dir_.Write("user.cfg",
             "ArrayHeight: 2\nArrayWidth: 3\nIfmapSramSzkB: 4\nFilterSramSzkB: 5\n"
             "OfmapSramSzkB: 6\nBandwidth: 7\nInterfaceBandwidth: USER\n");
  const std::pair<std::string, const char*> cases[] = {
      {"--config user.cfg", R"({"filter":5,"ifmap":4,"ofmap":6} 7)"},
      {"--config user.cfg --sram 1,2KB,1M", R"({"filter":2,"ifmap":1,"ofmap":1024} 7)"},
      {"--config user.cfg --bandwidth none", R"({"filter":5,"ifmap":4,"ofmap":6} null)"},
      {"--config user.cfg --sram none", "null null"},
      {"--sram '6.5 MiB' --bandwidth 25.6", R"({"filter":6656,"ifmap":6656,"ofmap":6656} 25.6)"},
      {"--bandwidth 9", R"({"filter":64,"ifmap":64,"ofmap":64} 9)"}};
  for (const auto& [flags, memory] : cases) {
    const json result = SimJson("net.csv " + flags);
    EXPECT_EQ(result["sram_kb"].dump() + " " + result["bandwidth"].dump(), memory);
  }
  EXPECT_THAT(Sim("net.csv --bandwidth 9").err, HasSubstr("using 64 KB each"));
}

TEST_F(SimNetwork, TakesAnEnergyTable) {
  dir_.Write("pj",
             "mac = 1\nsram_read = 10\nsram_write = 100\ndram_read = 1000\ndram_write = 10000\n");
  const json result = SimJson("net.csv --array 4x4 --energy pj");
  // The second layer: 2 x 4 inputs and outputs, and 4 x 4 weights.
  EXPECT_EQ(result["layers"][1]["energy_pj"], 32 + 24 * 10 + 8 * 100 + 24 * 1000 + 8 * 10000);
  EXPECT_EQ(result["energy_parts_pj"]["mac"], 180 + 32);
  EXPECT_THAT(Sim("net.csv --array 4x4 --energy pj --layers").out,
              ContainsRegex("\ndram_write +40 +10000 +0.400 +76.9\n"));
  EXPECT_EQ(Sim("net.csv --energy pj --trace pj").status, 2);
}

TEST_F(SimNetwork, ShowsTheAnswerAndTheHeaviestLayersUnlessAskedForAll) {
  std::string rows = "Layer,M,N,K\n";
  for (int i = 1; i <= 12; ++i) rows += fmt::format("=l{},{},1,1\n", i, 100 * i);
  dir_.Write("twelve.csv", rows);
  const std::string brief = Sim("twelve.csv").out;
  EXPECT_THAT(brief,
              ContainsRegex("^estimated latency on janeiro: [0-9.]+ ms.*; bound by compute\n"));
  EXPECT_THAT(brief, ContainsRegex("10 heaviest of 12 layers[^\n]*\n=l12 .*\n=l3 [^\n]*\ntotal "));
  EXPECT_THAT(Sim("twelve.csv --layers").out, HasSubstr("\n=l1 "));
  const auto table = CsvRows(Sim("twelve.csv --csv").out);
  ASSERT_EQ(table.size(), 12u);
  EXPECT_EQ(table[0].at("layer"), "\"'=l1\"");
  EXPECT_EQ(table[0].at("cycles"), std::to_string(3 * 128 + 100 - 3));
  EXPECT_FALSE(SimJson("twelve.csv --array 4x4").contains("latency_us"));
}

TEST_F(SimNetwork, SeveralFilesGetARowEach) {
  const json both = SimJson("net.csv mobilenet --chip coral");
  EXPECT_EQ(both,
            json::array({SimJson("net.csv --chip coral"), SimJson("mobilenet --chip coral")}));
  EXPECT_THAT(Sim("net.csv mobilenet").out,
              ContainsRegex("latency ms[^\n]*\nnet.csv [^\n]*\nmobilenet [^\n]*\n$"));
  EXPECT_EQ(CsvRows(Sim("net.csv mobilenet --chip coral --csv").out).at(1).at("cycles"),
            both[1]["total_cycles"].dump());
  for (const char* words :
       {"net.csv default", "net.csv mobilenet --trace t", "net.csv --csv --json"}) {
    EXPECT_EQ(Sim(words).status, 2) << words;
  }
}

TEST_F(SimNetwork, SizesAndFrequenciesMayHaveUnits) {
  dir_.Write("my.chip", "name = my\nlike = coral\nfrequencies_khz = 200 MHz, 400000; 0.8GHz\n");
  const std::string text =
      Sim("net.csv --chip my.chip --input-bytes '8 MB' --output-bytes 6.5KiB").out;
  EXPECT_THAT(text, ContainsRegex("at 800 MHz.* 8388608 bytes.* 6656 bytes"));
  dir_.Write(
      "s.toml",
      "duration = \"1ms\"\n[device]\nfrequency_khz = \"800 MHz\"\ncache_bytes = \"6.5 MiB\"\n");
  EXPECT_EQ(Sim("s.toml --chip my.chip").status, 0);
  EXPECT_THAT(Sim("net.csv --input-bytes '8 MHz'").err, HasSubstr("'8 MHz' is not a size"));
}

class SweepNetwork : public SimNetwork {
 protected:
  void SetUp() override {
    dir_.Write("a<b&c.csv", "conv,12,12,3,3,8,20,1,\nfc,1,1,1,1,200,40,1,\n");
  }
  const std::string file_ = "'a<b&c.csv'";
  const std::string sweep_ =
      "sweep " + file_ + " --array 4x4,8x16 --dataflow all --sram 1,64/2/1 --bandwidth 1,8";
};

TEST_F(SweepNetwork, MarksExactlyTheDesignsThatNoOtherBeats) {
  const json designs = JsonOf(sweep_ + " --jobs 3")["designs"];
  ASSERT_EQ(designs.size(), 2u * 3 * 2 * 2);
  for (const json& design : designs) {
    const bool beaten = std::ranges::any_of(designs, [&design](const json& other) {
      bool better = false;
      for (const char* cost : {"total_cycles", "energy_pj", "size_kb"}) {
        if (other[cost] > design[cost]) return false;
        better |= other[cost] < design[cost];
      }
      return better;
    });
    EXPECT_EQ(design["pareto"], !beaten) << design;
  }
  EXPECT_EQ(JsonOf(sweep_ + " --jobs 1")["designs"], designs);

  EXPECT_EQ(designs.back()["size_kb"], 8 * 16 / 8 + 64 + 2 + 1);
  const json alone = SimJson(file_ + " --array 8x16 --dataflow is --sram 64,2,1 --bandwidth 8");
  for (const auto& [key, value] : designs.back().items()) {
    if (key != "pareto" && key != "size_kb") {
      EXPECT_EQ(value, alone[key]) << key;
    }
  }
}

TEST_F(SweepNetwork, OfTwoDesignsThatDoTheSameTheSmallerIsBetter) {
  dir_.Write("flat", "sram_read = 1\nsram_write = 1\n");
  const json designs = JsonOf("sweep " + file_ + " --sram 64,128,64 --energy flat")["designs"];
  ASSERT_EQ(designs.size(), 2u);
  EXPECT_TRUE(designs[0]["pareto"] == true && designs[1]["pareto"] == false);
}

TEST_F(SweepNetwork, TheTableTheCsvAndThePlotAgree) {
  const json designs = JsonOf(sweep_)["designs"];
  const auto rows = CsvRows(Accelctl(sweep_ + " --csv --plot plot.svg").out);
  const std::string table = Accelctl(sweep_).out, plot = Slurp(dir_ / "plot.svg");
  ASSERT_EQ(rows.size(), designs.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string cycles = designs[i]["total_cycles"].dump();
    EXPECT_EQ(rows[i].at("total_cycles"), cycles);
    EXPECT_EQ(rows[i].at("pareto"), designs[i]["pareto"].dump());
    EXPECT_THAT(table,
                ContainsRegex(fmt::format(
                    "\n{} +{}x{} +{} .* {} ", designs[i]["pareto"] == true ? "\\*" : "",
                    rows[i].at("rows"), rows[i].at("columns"), rows[i].at("dataflow"), cycles)));
    EXPECT_THAT(plot, HasSubstr(": " + cycles + " cycles, "));
  }
  EXPECT_THAT(plot, HasSubstr(">a&lt;b&amp;c.csv: 24 simulated designs<"));
}

TEST_F(SweepNetwork, ThePlotsLegendIsInOrder) {
  Accelctl("sweep " + file_ +
           " --array 16x16,4x4 --sram 256,64,1MB --bandwidth 16,2.5 --plot p.svg");
  EXPECT_THAT(
      Slurp(dir_ / "p.svg"),
      ContainsRegex(">4x4<.*>16x16<.*>64 KB<.*>256 KB<.*>1024 KB<.*>2.5 B/cycle<.*>16 B/cycle<"));
}

TEST_F(SweepNetwork, OneDesignWithNoCyclesAndNoEnergyHasAPlot) {
  dir_.Write("one.csv", "Layer,M,N,K\na,1,1,1\n");
  dir_.Write("free", "mac=0\nsram_read=0\nsram_write=0\ndram_read=0\ndram_write=0\n");
  EXPECT_EQ(Accelctl("sweep one.csv --array 1x1 --dataflow os --energy free --plot p.svg").status,
            0);
  EXPECT_THAT(Slurp(dir_ / "p.svg"), HasSubstr("translate(390.0 350.0)"));  // The frame's middle.
}

TEST_F(SweepNetwork, BadFlagsAreWrongUsage) {
  for (const std::string flags :
       {"--array 4x4,", "--dataflow ws,rs", "--sram 1/2", "--bandwidth 4,0", "--jobs 0",
        "--sram 1,024", "--sram 64,8,192", "--bandwidth 1,000", "--chip coral", "--csv --json",
        "--plot a.png", "--plot 'a<b&c.csv'"}) {
    const Outcome outcome = Accelctl("sweep " + file_ + " " + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, HasSubstr(flags.substr(0, flags.find(' '))));
  }
  EXPECT_THAT(Accelctl("sweep " + SourcePath("tests/data/equeue/conv.mlir")).err,
              HasSubstr("is an EQueue program"));
  EXPECT_THAT(Accelctl("sweep mobilenet --sram $(seq -s, 101) --bandwidth $(seq -s, 100)").err,
              HasSubstr("10100 designs are past the limit of 10000"));
}

}  // namespace
}  // namespace accelstat
