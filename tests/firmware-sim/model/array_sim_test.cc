#include "firmware-sim/model/array_sim.h"

#include <rapidcheck.h>

#include "firmware-sim/model/array_config.h"
#include "proto/base/text.h"
#include "proto/base/text_decoder.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

Network SquareConv(int ifmap, int filter, int channels, int filters, int stride = 1) {
  return Must(ParseTopology(
      fmt::format("conv,{0},{0},{1},{1},{2},{3},{4},", ifmap, filter, channels, filters, stride),
      "conv.csv"));
}

ArrayUsage TotalOf(const Network& network, uint64_t rows, uint64_t columns,
                   std::string_view dataflow, FoldModel model) {
  return Must(SimulateArray(network, {rows, columns, Must(ParseDataflow(dataflow))}, model)).total;
}

TEST(ArraySim, MatchesEveryRowOfEqueuesSweep) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string text =
      Must(DecodeText(Slurp(SharedPath("equeue/systolic_sweep.csv")), "sweep"));
  size_t checked = 0;
  for (const std::string_view row : Split(text, '\n')) {
    if (row.empty() || row.starts_with("identifier")) continue;
    const auto cells = Split(row, ',');
    // R_C_sramKB_dataflow_ifmap_filter_channels_filters_stride
    const auto id = Split(cells[0], '_');
    const auto at = [&](size_t i) { return ParseInteger<int>(id.at(i)).value(); };
    const Network conv = SquareConv(at(4), at(5), at(6), at(7), at(8));
    EXPECT_EQ(std::to_string(TotalOf(conv, at(0), at(1), id[3], FoldModel::kEqueue).cycles),
              cells.at(1))
        << row;
    ++checked;
  }
  EXPECT_EQ(checked, 2070u);
}

TEST(ArraySim, MatchesEqueuesPublishedComparison) {
  const std::pair<int, int> sizes[] = {{2, 2},  {4, 2},  {8, 2},   {16, 2}, {32, 2},
                                       {32, 4}, {32, 8}, {32, 16}, {32, 32}};
  const std::pair<const char*, std::vector<uint64_t>> published[] = {
      {"ws", {33, 57, 177, 705, 2913, 10212, 30480, 57408, 8448}},
      {"is", {33, 117, 537, 2385, 10113, 35412, 105360, 195648, 8448}},
      {"os", {15, 39, 159, 687, 2895}}};
  for (const auto& [dataflow, cycles] : published) {
    for (size_t i = 0; i < cycles.size(); ++i) {
      const Network conv = SquareConv(sizes[i].first, sizes[i].second, 3, 2);
      EXPECT_EQ(TotalOf(conv, 4, 4, dataflow, FoldModel::kEqueue).cycles, cycles[i])
          << dataflow << " " << i;
    }
  }
}

TEST(ArraySim, ModelsDifferOnEqueuesDocumentedCase) {
  EXPECT_EQ(TotalOf(SquareConv(7, 3, 3, 5), 5, 5, "is", FoldModel::kEqueue).cycles, 570u);
  EXPECT_EQ(TotalOf(SquareConv(7, 3, 3, 5), 5, 5, "is", FoldModel::kScaleSim).cycles, 539u);
}

TEST(ArraySim, ModelsRoundTheOutputDifferently) {
  const Network conv = SquareConv(224, 11, 1, 1, 4);
  EXPECT_EQ(TotalOf(conv, 8, 8, "ws", FoldModel::kScaleSim).macs, 55u * 55 * 121);
  EXPECT_EQ(TotalOf(conv, 8, 8, "ws", FoldModel::kEqueue).macs, 54u * 54 * 121);
  EXPECT_EQ(TotalOf(conv, 8, 8, "ws", FoldModel::kScaleSim).dram_written_bytes, 3032u);
  EXPECT_EQ(TotalOf(conv, 8, 8, "ws", FoldModel::kEqueue).dram_written_bytes, 2920u);
}

TEST(ArraySim, AgreesWithTheClosedFormulae) {
  EXPECT_TRUE(rc::check([] {
    const auto up_to = [](uint64_t most) {
      return *rc::gen::resize(100, rc::gen::inRange<uint64_t>(1, most + 1));
    };
    const auto ceil = [](uint64_t a, uint64_t b) { return (a + b - 1) / b; };
    const uint64_t r = up_to(20), c = up_to(20), m = up_to(90), n = up_to(90), k = up_to(90);
    const Network gemm = Must(ParseTopology(fmt::format("a,{},{},{},", m, n, k), "gemm.csv"));
    for (const std::string flow : {"ws", "is", "os"}) {
      const bool os = flow == "os", ws = flow == "ws";
      const uint64_t sr = os ? m : k, sc = os || ws ? n : m, t = os ? k : ws ? m : n;
      const uint64_t fr = ceil(sr, r), fc = ceil(sc, c), f = fr * fc;

      const ArrayUsage scale = TotalOf(gemm, r, c, flow, FoldModel::kScaleSim);
      RC_ASSERT(scale.cycles == f * ((os ? r : 2 * r) + c + t - 2) - 1);
      RC_ASSERT(scale.folds == f);
      RC_ASSERT(scale.macs == m * n * k);
      RC_ASSERT(scale.sram.ifmap_reads == m * k * (os || ws ? fc : 1));
      RC_ASSERT(scale.sram.filter_reads == k * n * (os ? fr : ws ? 1 : fc));
      RC_ASSERT(scale.sram.ofmap_writes == (os ? m * n + f * (r + c) : m * n * fr));
      RC_ASSERT(scale.dram_read_bytes == 8 * (ceil(m * k, 8) + ceil(k * n, 8)));
      RC_ASSERT(scale.dram_written_bytes == 8 * ceil(m * n, 8));

      const ArrayUsage equeue = TotalOf(gemm, r, c, flow, FoldModel::kEqueue);
      if (os) {
        RC_ASSERT(equeue.cycles == f * k + (sr - (fr - 1) * r) + (sc - (fc - 1) * c));
        continue;
      }
      RC_ASSERT(equeue.cycles == 2 * sr * fc + sc * fr + t * f);
      RC_ASSERT(equeue.compute_window == equeue.cycles - sr * fc);
      RC_ASSERT(equeue.sram.ifmap_reads + equeue.sram.filter_reads == sr * sc + sr * t * fc);
      RC_ASSERT(equeue.sram.ofmap_writes == sc * t * fr);
    }
  }));
}

TEST(ArraySim, ReportsProgressUpToTheLastFold) {
  std::vector<uint64_t> seen;
  Must(SimulateArray(Must(ParseTopology("a,1,400,500,", "a.csv")), {1, 1}, FoldModel::kScaleSim,
                     nullptr, [&](uint64_t done) { seen.push_back(done); }));
  ASSERT_GT(seen.size(), 1u);
  EXPECT_TRUE(std::is_sorted(seen.begin(), seen.end()));
  EXPECT_EQ(seen.back(), 200'000u);
}

TEST(ArraySim, RefusesInputsWhoseBytesWouldOverflow) {
  const Layer strided{"a", 1, 1, 1, 1, uint64_t{1} << 50};
  EXPECT_THAT(ErrorOf(CountFolds({"big", std::vector<Layer>(20'000, strided)}, ArrayOf(Janeiro()),
                                 FoldModel::kScaleSim)),
              testing::HasSubstr("past the limit of 2^60"));
}

TEST(ArraySim, LlamaIsWithinTheLimitInEveryDataflow) {
  SKIP_WITHOUT_SHARED_DATA();
  const Network llama = Must(LoadNetwork(SharedPath("networks/quirks/llama__llama3b.csv")));
  for (const char* dataflow : {"ws", "os", "is"}) {
    const ArrayShape array{32, 32, Must(ParseDataflow(dataflow))};
    EXPECT_EQ(ErrorOf(CountFolds(llama, array, FoldModel::kScaleSim)), "no error");
  }
  EXPECT_EQ(TotalOf(llama, 32, 32, "ws", FoldModel::kScaleSim).folds,
            128u + 24 * 128 + 24 * 128 * 512 + 2 * 128 * 128);
}

TEST(ArraySim, RepeatsCostWhatAsManyLayersDo) {
  const Layer head{"head", 10, 5, 7, 10, 70};
  Layer heads = head;
  heads.repeats = heads.weight_sets = 3;
  for (const Dataflow dataflow :
       {Dataflow::kWeightStationary, Dataflow::kOutputStationary, Dataflow::kInputStationary}) {
    const auto run = [dataflow](std::vector<Layer> layers) {
      return Must(SimulateArray({"n", std::move(layers)}, {4, 4, dataflow}, FoldModel::kScaleSim))
          .total;
    };
    const ArrayUsage apart = run({head, head, head}), together = run({heads});
    EXPECT_EQ(together.macs, 3u * 10 * 5 * 7);
    EXPECT_EQ(together.folds, apart.folds);
    EXPECT_EQ(together.cycles, apart.cycles + 2);  // Each layer's last cycle is not counted.
  }
}

}  // namespace
}  // namespace accelstat
