// Symbolic sizes, on the command line, in topology files and in scenarios.
#include "firmware-sim/workload/scenario.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr char kSymbolicTopology[] = "Layer,M,N,K\ngates,B,4*H,D\nout,T * b,10,H # note\n";

TEST(Dims, TakeNamesAsModelsSpellThem) {
  DimValues values;
  Must(ParseDims("seq_len=8, past = 0", values));
  Must(ParseDims("max(a, b)=3,input:0.1=7", values));
  Must(ParseDims("seq_len=8", values));
  EXPECT_THAT(values, ElementsAre(Pair("input:0.1", 7), Pair("max(a, b)", 3), Pair("past", 0),
                                  Pair("seq_len", 8)));
  for (const auto& [text, error] : std::map<std::string, std::string>{
           {"seq", "'seq' is not NAME=N"},
           {"=4", "'=4' is not NAME=N"},
           {"a=-1", "'a=-1': the size must be a whole number from 0 to 4294967295"},
           {"a=4294967296", "the size must be"},
           {"a=", "the size must be"},
           {"past=1", "'past' is given two different sizes"}}) {
    EXPECT_THAT(ErrorOf(ParseDims(text, values)), HasSubstr(error));
  }
}

TEST(Dims, FillATopologysCells) {
  const TempDir dir;
  const Network network = Must(LoadNetwork(dir.Write("t.csv", kSymbolicTopology), "",
                                           {{{"B", 2}, {"H", 5}, {"D", 7}, {"T", 3}, {"HH", 1}}}));
  const auto sizes = [](const Layer& layer) { return std::vector{layer.m, layer.n, layer.k}; };
  EXPECT_THAT(sizes(network.layers.at(0)), ElementsAre(2, 20, 7));
  EXPECT_THAT(sizes(network.layers.at(1)), ElementsAre(6, 10, 5));
  EXPECT_THAT(network.warnings, ElementsAre(HasSubstr("t.csv: no size is named 'HH'")));
}

TEST(Dims, OneErrorAsksForAllThatATopologyLacks) {
  Dims dims(DimValues{{"b", 2}});
  EXPECT_EQ(ErrorOf(ParseTopology(kSymbolicTopology, "t.csv", dims)),
            "t.csv:2: column 3 (N): '4*H' is not a size; write a whole number from 1 to "
            "4294967295, or give --dim H=N --dim D=N --dim T=N (in a scenario, dims)");
  Dims zero(DimValues{{"B", 0}});
  EXPECT_THAT(ErrorOf(ParseTopology("Layer,M,N,K\na,B,1,1", "t.csv", zero)),
              HasSubstr("t.csv:2: column 2 (M): 'B' is not a size"));
}

TEST(Dims, ARealSymbolicTopologyRuns) {
  SKIP_WITHOUT_SHARED_DATA();
  const Network network = Must(LoadNetwork("CSV__LSTM.csv", SharedPath("networks/quirks"),
                                           {{{"B", 4}, {"H", 32}, {"D", 16}}}));
  // LSTM_igate_x has an input of 1 x B x D, and H filters.
  const Layer& layer = network.layers.at(1);
  EXPECT_EQ(std::tuple(layer.m, layer.n, layer.k), std::tuple(4u, 32u, 16u));
}

TEST(Dims, EachTenantHasItsOwn) {
  const TempDir dir;
  dir.Write("t.csv", "Layer,M,N,K\na,B,2,3\n");
  const auto tenant = [](std::string_view keys) {
    return fmt::format("[[tenant]]\nuid = 1\ncount = 1\nnetwork = 't.csv'\n{}\n", keys);
  };
  const Scenario scenario = Must(ParseScenario(
      tenant("dims = {B = 5}") + tenant("dims.B = 6\noutput_bytes = 9") + tenant("dims = {B = 5}"),
      "s.toml", dir.path(), *Must(FindChip("coral"))));
  EXPECT_EQ(scenario.tenants[0].network->layers[0].m, 5u);
  EXPECT_EQ(scenario.tenants[0].network->OutputBytes(), 10u);
  EXPECT_EQ(scenario.tenants[1].network->layers[0].m, 6u);
  EXPECT_EQ(scenario.tenants[1].network->OutputBytes(), 9u);
  EXPECT_EQ(scenario.tenants[2].network, scenario.tenants[0].network);
  EXPECT_THAT(ErrorOf(ParseScenario(tenant(""), "s.toml", dir.path())), HasSubstr("--dim B=N"));
  EXPECT_THAT(ErrorOf(ParseScenario(tenant("dims = {B = -1}"), "s.toml", dir.path())),
              HasSubstr("s.toml:5:13: B: "));
}

}  // namespace
}  // namespace accelstat
