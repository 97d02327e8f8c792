// DRAM traffic and the waits for it, against SCALE-Sim's reports and a word-by-word model.
#include <rapidcheck.h>

#include <set>

#include "firmware-sim/model/array_config.h"
#include "firmware-sim/model/array_sim.h"
#include "firmware-sim/model/misses.h"
#include "firmware-sim/workload/layers.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

uint64_t Between(uint64_t least, uint64_t most) {
  return *rc::gen::resize(100, rc::gen::inRange<uint64_t>(least, most + 1));
}

// Element (m, k) of a layer's input as a stored word, or nothing for padding.
std::optional<uint64_t> InputWord(const Layer& layer, uint64_t m, uint64_t k) {
  if (!layer.window) return m * layer.k + k;
  const Window& window = *layer.window;
  uint64_t taps = window.channels;
  for (const WindowAxis& axis : window.axes) taps *= axis.taps;
  k /= layer.k / taps;
  uint64_t word = k % window.channels, scale = window.channels;
  k /= window.channels;
  for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); ++axis) {
    const uint64_t padded = m % axis->outputs * axis->stride + k % axis->taps * axis->dilation;
    if (padded < axis->padding || padded - axis->padding >= axis->size) return std::nullopt;
    word += (padded - axis->padding) * scale;
    scale *= axis->size;
    m /= axis->outputs;
    k /= axis->taps;
  }
  return word + m * scale;
}

// The published rules, followed literally: every access by cycle and lane, and a set of words.
class WordByWord {
 public:
  WordByWord(const Layer& layer, const ArrayShape& array) : layer_(layer), array_(array) {
    const uint64_t over_rows = os_ ? layer.m : layer.k, over_columns = is_ ? layer.m : layer.n;
    for (repeat_ = 0; repeat_ < layer.repeats; ++repeat_) {
      for (uint64_t column = 0; column < over_columns; column += array.columns) {
        for (uint64_t row = 0; row < over_rows; row += array.rows) {
          AddFold(row, std::min(array.rows, over_rows - row), column,
                  std::min(array.columns, over_columns - column));
          start_ += fold_cycles_;
        }
      }
    }
  }

  // The words that pass to or from DRAM in each fold.
  std::vector<uint64_t> Missing(Operand operand) {
    const uint64_t half = 50 * (array_.srams.value().kb[operand] * 1024 / 100);
    std::ranges::sort(accesses_[operand]);
    std::vector<uint64_t> missing(start_ / fold_cycles_);
    std::set<uint64_t> present;
    for (const auto& [cycle, lane, word] : accesses_[operand]) {
      if (!present.insert(word).second) continue;
      ++missing.at(cycle / fold_cycles_);
      if (present.size() == half) present.clear();
    }
    return missing;
  }

 private:
  void AddFold(uint64_t row, uint64_t rows, uint64_t column, uint64_t columns) {
    const uint64_t r = array_.rows;
    for (uint64_t i = 0; i < rows; ++i) {
      for (uint64_t t = 0; t < time_; ++t) {
        if (os_) ReadInput(t + i, i, row + i, t);
        if (is_) ReadWeight(r + t + i, i, row + i, t);
        if (!os_ && !is_) ReadInput(r + t + i, i, t, row + i);
      }
      for (uint64_t j = 0; j < columns; ++j) {
        if (os_) Write(time_ + r - 2 - i + j, j);
        if (is_) ReadInput(r - 1 - i, j, column + j, row + i);
        if (!os_ && !is_) ReadWeight(r - 1 - i, j, row + i, column + j);
      }
    }
    for (uint64_t j = 0; j < columns; ++j) {
      for (uint64_t t = 0; t < time_; ++t) {
        if (os_) ReadWeight(t + j, j, t, column + j);
        if (!os_) Write(2 * r - 1 + t + j, j);
      }
    }
  }

  void ReadInput(uint64_t cycle, uint64_t lane, uint64_t m, uint64_t k) {
    if (const std::optional<uint64_t> word = InputWord(layer_, m, k)) {
      accesses_[kIfmap].push_back({start_ + cycle, lane, (repeat_ << 40) + *word});
    }
  }
  void ReadWeight(uint64_t cycle, uint64_t lane, uint64_t k, uint64_t n) {
    const uint64_t set = layer_.weight_sets > 0 ? repeat_ % layer_.weight_sets : repeat_;
    accesses_[kFilter].push_back({start_ + cycle, lane, (set << 40) + n * layer_.k + k});
  }
  void Write(uint64_t cycle, uint64_t lane) {
    accesses_[kOfmap].push_back({start_ + cycle, lane, accesses_[kOfmap].size()});
  }

  const Layer& layer_;
  const ArrayShape& array_;
  const bool os_ = array_.dataflow == Dataflow::kOutputStationary;
  const bool is_ = array_.dataflow == Dataflow::kInputStationary;
  const uint64_t time_ = os_ ? layer_.k : is_ ? layer_.n : layer_.m;
  const uint64_t fold_cycles_ = (os_ ? 1 : 2) * array_.rows + array_.columns + time_ - 2;
  uint64_t repeat_ = 0;
  uint64_t start_ = 0;
  PerOperand<std::vector<std::array<uint64_t, 3>>> accesses_;
};

// Its operands are about as large as a half of a 1 or 2 KB SRAM.
Layer AnyLayer() {
  Layer layer{.m = Between(1, 50), .n = Between(1, 25), .k = Between(1, 50)};
  if (Between(0, 2) > 0) {
    Window& window = layer.window.emplace(Window{Between(1, 2), {}, Between(1, 7)});
    layer.m = window.batch;
    layer.k = window.channels * (Between(0, 5) == 0 ? 2 : 1);
    for (int i = 0; i < 2; ++i) {
      WindowAxis axis{
          1, Between(1, 3), Between(1, 7), Between(1, 3), Between(1, 2), Between(0, 3) / 3};
      axis.size = std::max<uint64_t>(axis.extent() - Between(0, 3) / 3, 1);
      window.axes.push_back(axis);
      layer.m *= axis.outputs;
      layer.k *= axis.taps;
    }
  }
  layer.m_floor = layer.m;
  if (Between(0, 3) == 0) {
    layer.weight_sets = Between(0, 2);
    layer.repeats = std::max<uint64_t>(layer.weight_sets, 1) * 2;
  }
  return layer;
}

ArrayShape AnyArray() {
  return {Between(3, 14), Between(3, 14), static_cast<Dataflow>(Between(0, 2)),
          Srams{{Between(1, 2), Between(1, 2), Between(1, 2)}}};
}

ArrayUsage WithBandwidth(const Layer& layer, ArrayShape array, std::optional<double> bandwidth,
                         FoldModel model = FoldModel::kScaleSim) {
  array.srams.value().bandwidth = bandwidth;
  return SimulateLayer(layer, array, model);
}

std::vector<uint64_t> MissingByFold(Operand operand, const Layer& layer, const ArrayShape& array) {
  const Mapping mapping(array, layer);
  const std::unique_ptr<Misses> misses = MissesOf(operand, mapping, layer);
  std::vector<uint64_t> missing;
  for (Fold fold = FirstFold(mapping);; fold = NextFold(mapping, fold)) {
    missing.push_back(misses->In(fold));
    if (fold.last) return missing;
  }
}

TEST(ArrayMemory, MissesAreThoseOfTheWordByWordModel) {
  EXPECT_TRUE(rc::check([] {
    const Layer layer = AnyLayer();
    const ArrayShape array = AnyArray();
    WordByWord model(layer, array);
    for (const Operand operand : kOperands)
      RC_ASSERT(MissingByFold(operand, layer, array) == model.Missing(operand));
  }));
}

// SCALE-Sim's rule empties a half all at once, so a larger one can miss a word that a smaller one
// has. A larger SRAM may cost the time of those words, and nothing else.
TEST(ArrayMemory, ALargerSramIsNeverSlowerButForWordsThatOnlyItFetches) {
  EXPECT_TRUE(rc::check([] {
    const Layer layer = AnyLayer();
    const ArrayShape small = AnyArray();
    ArrayShape large = small;
    for (uint64_t& kb : large.srams.value().kb) kb += Between(0, 1) * Between(1, 8);
    const auto model = static_cast<FoldModel>(Between(0, 1));
    const double bandwidth = static_cast<double>(Between(5, 120)) / 10;
    double allowed = 0;
    for (const Operand operand : kOperands) {
      const auto before = MissingByFold(operand, layer, small),
                 after = MissingByFold(operand, layer, large);
      for (size_t fold = 0; fold < before.size(); ++fold) {
        allowed += std::ceil(
            static_cast<double>(after[fold] - std::min(after[fold], before[fold])) / bandwidth);
      }
    }
    RC_ASSERT(WithBandwidth(layer, large, bandwidth, model).cycles <=
              WithBandwidth(layer, small, bandwidth, model).cycles +
                  static_cast<uint64_t>(allowed));
  }));
}

TEST(ArrayMemory, NoDoublingOfTheSramsSlowsMobileNet) {
  const Network network = Must(BuiltinNetwork("mobilenet"));
  uint64_t before = UINT64_MAX;
  for (uint64_t kb = 32; kb <= 4096; kb *= 2) {
    const ArrayShape array{64, 64, Dataflow::kWeightStationary, Srams{{kb, kb, kb}, 16}};
    const uint64_t cycles = Must(SimulateArray(network, array, FoldModel::kScaleSim)).total.cycles;
    EXPECT_LE(cycles, before) << kb;
    before = cycles;
  }
}

TEST(ArrayMemory, StampsStayRightWhenTheirNumbersRunOut) {
  // Each repeat takes a new number. Its 3 taps read 2 stored words and a zero on either side.
  Layer layer{.m = 2, .n = 1, .k = 3, .repeats = 70'000};
  layer.window = Window{.axes = {{.size = 2, .taps = 3, .outputs = 2, .padding = 1}}};
  const ArrayShape array{3, 1, Dataflow::kWeightStationary, Srams{{1024, 1, 1}}};
  EXPECT_EQ(SimulateLayer(layer, array, FoldModel::kScaleSim).operands[kIfmap].dram_bytes,
            2u * 70'000);
}

TEST(ArrayMemory, ATotalIsNeverBelowTheLowerBound) {
  EXPECT_TRUE(rc::check([] {
    const Layer layer = AnyLayer();
    const ArrayShape array = AnyArray();
    const auto model = static_cast<FoldModel>(Between(0, 1));
    const uint64_t bandwidth = Between(1, 12);
    const ArrayUsage free = WithBandwidth(layer, array, {}, model);
    const ArrayUsage usage = WithBandwidth(layer, array, static_cast<double>(bandwidth), model);
    RC_ASSERT(usage.compute_cycles() == free.cycles);
    for (const Operand operand : kOperands) {
      const uint64_t bytes = usage.operands[operand].dram_bytes;
      const uint64_t size = array.srams.value().kb[operand] * 1024;
      RC_ASSERT(bytes == free.operands[operand].dram_bytes);
      RC_ASSERT(usage.cycles * bandwidth >= bytes);
      // Without the fill and the drain, only a tile and the slack can be missing from the bound.
      RC_ASSERT((free.cycles + usage.stall_cycles + 1) * bandwidth +
                    (operand == kOfmap ? size : size / 2) + 2 * array.rows * array.columns >=
                bytes);
    }
  }));
}

TEST(ArrayMemory, MoreBandwidthNeverCostsCyclesAndEnoughOfItEndsTheStalls) {
  EXPECT_TRUE(rc::check([] {
    const Layer layer = AnyLayer();
    const ArrayShape array = AnyArray();
    const auto model = static_cast<FoldModel>(Between(0, 1));
    ArrayUsage last = WithBandwidth(layer, array, 1, model);
    for (uint64_t bandwidth = 2; bandwidth < 2000; bandwidth += Between(1, bandwidth)) {
      const ArrayUsage usage = WithBandwidth(layer, array, static_cast<double>(bandwidth), model);
      RC_ASSERT(usage.cycles <= last.cycles);
      RC_ASSERT(usage.stall_cycles <= last.stall_cycles);
      last = usage;
    }
    RC_ASSERT(last.stall_cycles == 0u);
    RC_ASSERT(!last.bound());
  }));
}

TEST(ArrayMemory, AmpleBandwidthServesSeveralHalvesInOneCycle) {
  const Layer layer{.m = 512, .n = 2048, .k = 8, .m_floor = 512};
  const ArrayShape array{128, 2048, Dataflow::kOutputStationary, Srams{{1, 1, 1}}};
  for (const FoldModel model : {FoldModel::kScaleSim, FoldModel::kEqueue}) {
    EXPECT_EQ(WithBandwidth(layer, array, 1'000'000, model).stall_cycles, 0u);
    EXPECT_GE(WithBandwidth(layer, array, 600, model).cycles * 600, 512u * 2048);
  }
}

TEST(ArrayMemory, AWorkedExampleStallsForItsInput) {
  // One fold of 2 x 10 + 1 + 150 - 2 cycles, less one. A tile has 10 bytes, and the 1,500 inputs
  // take 375
  // cycles.
  const Layer layer{.m = 150, .n = 1, .k = 10};
  const ArrayUsage usage =
      WithBandwidth(layer, {10, 1, Dataflow::kWeightStationary, Srams{{1, 1, 1}}}, 4);
  EXPECT_EQ(usage.compute_cycles(), 168u);
  EXPECT_EQ(usage.fill_cycles, 3u);
  EXPECT_EQ(usage.stall_cycles, 375u - 3 - 168);
  EXPECT_EQ(usage.drain_cycles, 3u);
  EXPECT_EQ(usage.bound(), kIfmap);
  EXPECT_EQ(usage.operands[kIfmap].sram_range.last, 375u);
  EXPECT_EQ(usage.operands[kIfmap].port_range.value().last, 374u);
  EXPECT_EQ(usage.operands[kOfmap].port_range.value().last, 377u);
  const ArrayShape roomy{10, 1, Dataflow::kWeightStationary, Srams{{4096, 4096, 4096}}};
  EXPECT_EQ(WithBandwidth(layer, roomy, 2.5).cycles, 600u + 4);
}

TEST(ArrayMemory, ADepthwiseLayerWritesEveryChannel) {
  const Layer layer{.m = 100, .n = 1, .k = 9 * 32, .output_depth = 32};
  for (const Dataflow dataflow : {Dataflow::kWeightStationary, Dataflow::kOutputStationary}) {
    // As ws, each of the 8 row folds has 4 whole channels.
    EXPECT_EQ(WithBandwidth(layer, {36, 8, dataflow, Srams{{8, 8, 8}}}, {}).dram_written_bytes,
              3200u);
  }
}

TEST(ArrayMemory, RefusesWhatItCannotFollow) {
  const auto error = [](const char* row, uint64_t side, uint64_t kb) {
    const ArrayShape array{side, side, Dataflow::kWeightStationary, Srams{{kb, kb, kb}}};
    return ErrorOf(MeasureWork(Must(ParseTopology(row, "a.csv")), array, FoldModel::kScaleSim));
  };
  using testing::HasSubstr;
  EXPECT_THAT(error("big,4096,4096,3,3,17,1,1,", 32, 64),
              HasSubstr("a.csv: layer 'big': with SRAM sizes"));
  EXPECT_THAT(error("a,2048,2048,3,3,64,500,1,", 1, 64),
              HasSubstr("reads on a 1x1 array are past the limit"));
  EXPECT_EQ(error("a,572,572,3,3,64,64,1,", 4, 1), "no error");
}

}  // namespace
}  // namespace accelstat
