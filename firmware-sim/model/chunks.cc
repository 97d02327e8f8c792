#include "firmware-sim/model/chunks.h"

#include "firmware-sim/model/panel.h"
#include "firmware-sim/model/window_walk.h"

namespace accelstat {
namespace {

// A model's depthwise layer is timed as one filter, but has an output for each channel. Its row
// folds share those out.
uint64_t WordsPerElement(Operand operand, const Mapping& mapping, const Layer& layer) {
  if (operand != kOfmap) return 1;
  if (mapping.array.dataflow == Dataflow::kOutputStationary) return layer.output_depth;
  return CeilDiv(layer.output_depth, mapping.row_folds());
}

// For an operand whose elements are all different words. Two folds then read either the same panel
// in the same order or no word in common, so it is enough to know where the last half ended.
class PanelChunks final : public Chunks {
 public:
  PanelChunks(Operand operand, const Mapping& mapping, const Layer& layer, uint64_t half)
      : operand_(operand),
        mapping_(mapping),
        half_(half),
        role_(RoleOf(operand, mapping.array.dataflow)),
        weight_sets_(operand == kFilter ? layer.weight_sets : 0),
        words_per_element_(WordsPerElement(operand, mapping, layer)) {
    Enter(FirstFold(mapping));
  }

  std::optional<Chunk> Next() override {
    Chunk chunk;
    while (chunk.words < half_) {
      if (word_ == missing_) {
        if (fold_.last) return chunk.words > 0 ? std::optional(chunk) : std::nullopt;
        Enter(NextFold(mapping_, fold_));
        continue;
      }
      if (chunk.words == 0) {
        chunk.first_use = {fold_.index, panel_.CycleOf(word_ / words_per_element_)};
      }
      const uint64_t taken = std::min(half_ - chunk.words, missing_ - word_);
      chunk.words += taken;
      word_ += taken;
    }
    turned_in_fold_ = fold_.index;
    turned_at_word_ = word_;
    missing_ = panel_words();
    return chunk;
  }

 private:
  uint64_t panel_words() const { return panel_.words() * words_per_element_; }

  void Enter(const Fold& fold) {
    fold_ = fold;
    panel_ = PanelOf(operand_, mapping_, fold);
    word_ = 0;
    const std::optional<uint64_t> earlier = LastFoldWithThisPanel();
    if (!earlier || earlier < turned_in_fold_) {
      missing_ = panel_words();
    } else {
      missing_ = earlier == turned_in_fold_ ? turned_at_word_ : 0;
    }
  }

  std::optional<uint64_t> LastFoldWithThisPanel() const {
    if (operand_ == kOfmap) return std::nullopt;
    if (role_ == Role::kAlongColumns && fold_.first_row > 0) return fold_.index - 1;
    if (role_ == Role::kAlongRows && fold_.first_column > 0) return fold_.index - row_folds_;
    if (weight_sets_ == 0 || fold_.repeat < weight_sets_) return std::nullopt;
    // An earlier repeat had these weights. Find the last of its folds that read them.
    const uint64_t same_fold = fold_.index - weight_sets_ * repeat_folds_;
    if (role_ == Role::kAlongColumns) return same_fold + row_folds_ - 1;
    return role_ == Role::kAlongRows ? same_fold + repeat_folds_ - row_folds_ : same_fold;
  }

  const Operand operand_;
  const Mapping mapping_;
  const uint64_t half_;
  const Role role_;
  const uint64_t weight_sets_;  // 0 if no two repeats share a word.
  const uint64_t words_per_element_;
  const uint64_t row_folds_ = mapping_.row_folds();
  const uint64_t repeat_folds_ = row_folds_ * mapping_.column_folds();
  Fold fold_;
  Panel panel_{};
  uint64_t word_ = 0;     // The panel's next.
  uint64_t missing_ = 0;  // The panel's words from here on are in the SRAM.
  // Where the array turned to the half that it uses now.
  uint64_t turned_in_fold_ = 0;
  uint64_t turned_at_word_ = 0;
};

// The words of a chunk, unless it is the layer's last.
uint64_t ChunkWords(Operand operand, const Srams& srams) {
  const uint64_t words = srams.kb[operand] * 1024;
  // SCALE-Sim cuts an input's SRAM into 100 equal sets, and leaves the remainder unused.
  return operand == kOfmap ? words / 2 : words / 100 * 50;
}

}  // namespace

std::unique_ptr<Chunks> ChunksOf(Operand operand, const Mapping& mapping, const Layer& layer) {
  const uint64_t half = ChunkWords(operand, mapping.array.srams.value());
  if (operand == kIfmap && NeedsWalk(layer)) return WalkWindows(mapping, layer, half);
  return std::make_unique<PanelChunks>(operand, mapping, layer, half);
}

uint64_t MostChunks(Operand operand, const Mapping& mapping, const Layer& layer) {
  const uint64_t words = mapping.elements_moved(operand) * WordsPerElement(operand, mapping, layer);
  return CeilDiv(words, ChunkWords(operand, mapping.array.srams.value()));
}

}  // namespace accelstat
