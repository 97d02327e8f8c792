#include "firmware-sim/model/misses.h"

#include <utility>

#include "firmware-sim/model/panel.h"
#include "firmware-sim/model/window_walk.h"

namespace accelstat {
namespace {

// A model's depthwise layer is timed as one filter, but has an output for each channel. Its row
// folds share those out.
uint64_t WordsPerOutput(const Mapping& mapping, const Layer& layer) {
  if (mapping.array.dataflow == Dataflow::kOutputStationary) return layer.output_depth;
  return CeilDiv(layer.output_depth, mapping.row_folds());
}

// The folds share out a layer's writes by the outputs that each of them makes.
class OutputWrites final : public Misses {
 public:
  OutputWrites(const Mapping& mapping, const Layer& layer)
      : mapping_(mapping),
        outputs_(mapping.elements_moved(kOfmap)),
        words_(std::max(
            layer.placement.output_on_chip != 0 ? 0 : outputs_ * WordsPerOutput(mapping, layer),
            layer.leaving_bytes)) {}

  uint64_t In(const Fold& fold) override {
    made_ += PanelOf(kOfmap, mapping_, fold).words();
    const auto due = static_cast<uint64_t>(__uint128_t{words_} * made_ / outputs_);
    return due - std::exchange(written_, due);
  }

 private:
  const Mapping mapping_;
  const uint64_t outputs_, words_;
  uint64_t made_ = 0, written_ = 0;
};

class NoMisses final : public Misses {
 public:
  uint64_t In(const Fold&) override { return 0; }
};

// For an input whose elements are all different words. Two folds then read either the same panel in
// the same order or no word in common, so it is enough to know where the last half ended.
class PanelMisses final : public Misses {
 public:
  PanelMisses(Operand operand, const Mapping& mapping, const Layer& layer, uint64_t half)
      : operand_(operand),
        mapping_(mapping),
        half_(half),
        role_(RoleOf(operand, mapping.array.dataflow)),
        weight_sets_(operand == kFilter ? layer.weight_sets : 0) {}

  uint64_t In(const Fold& fold) override {
    const uint64_t words = PanelOf(operand_, mapping_, fold).words();
    const std::optional<uint64_t> earlier = LastFoldWithPanelOf(fold);
    uint64_t missing = earlier == turned_in_fold_ ? turned_at_word_ : 0;
    if (!earlier || earlier < turned_in_fold_) missing = words;
    if (taken_ + missing < half_) {
      taken_ += missing;
      return missing;
    }
    // Once the array has turned, the rest of the panel is missing too.
    taken_ = (taken_ + words) % half_;
    turned_in_fold_ = fold.index;
    turned_at_word_ = words - taken_;
    return words;
  }

 private:
  std::optional<uint64_t> LastFoldWithPanelOf(const Fold& fold) const {
    if (role_ == Role::kAlongColumns && fold.first_row > 0) return fold.index - 1;
    if (role_ == Role::kAlongRows && fold.first_column > 0) return fold.index - row_folds_;
    if (weight_sets_ == 0 || fold.repeat < weight_sets_) return std::nullopt;
    // An earlier repeat had these weights. Find the last of its folds that read them.
    const uint64_t same_fold = fold.index - weight_sets_ * repeat_folds_;
    if (role_ == Role::kAlongColumns) return same_fold + row_folds_ - 1;
    return role_ == Role::kAlongRows ? same_fold + repeat_folds_ - row_folds_ : same_fold;
  }

  const Operand operand_;
  const Mapping mapping_;
  const uint64_t half_;
  const Role role_;
  const uint64_t weight_sets_;  // 0 if no two repeats share a word.
  const uint64_t row_folds_ = mapping_.row_folds();
  const uint64_t repeat_folds_ = row_folds_ * mapping_.column_folds();
  uint64_t taken_ = 0;  // Places in the half that the array uses now.
  // Where it turned to that half.
  uint64_t turned_in_fold_ = 0;
  uint64_t turned_at_word_ = 0;
};

}  // namespace

uint64_t HalfBytes(Operand operand, const Srams& srams) {
  // SCALE-Sim cuts an input's SRAM into 100 equal sets, and leaves the remainder unused.
  return srams.kb[operand] * 1024 / 100 * 50;
}

std::unique_ptr<Misses> MissesOf(Operand operand, const Mapping& mapping, const Layer& layer) {
  if (operand == kOfmap) return std::make_unique<OutputWrites>(mapping, layer);
  const uint64_t half = HalfBytes(operand, mapping.array.srams.value());
  if (operand == kFilter && layer.weight_sets > 0) {
    return std::make_unique<PanelMisses>(operand, mapping, layer,
                                         half * 8 / layer.placement.bits());
  }
  if (layer.placement.input_on_chip != 0) return std::make_unique<NoMisses>();
  if (operand == kIfmap && NeedsWalk(layer)) return WalkWindows(mapping, layer, half);
  return std::make_unique<PanelMisses>(operand, mapping, layer, half);
}

}  // namespace accelstat
