#include "firmware-sim/model/window_walk.h"

#include <vector>

#include "firmware-sim/model/panel.h"
#include "firmware-sim/workload/layers.h"

namespace accelstat {
namespace {

using Offsets = std::vector<uint32_t>;

// Adds an inner axis: each offset becomes `count` of them, `step` apart.
Offsets Spread(const Offsets& outer, uint64_t count, uint64_t step, uint64_t first = 0) {
  Offsets inner;
  inner.reserve(outer.size() * count);
  for (const uint32_t offset : outer) {
    for (uint64_t i = 0; i < count; ++i) {
      inner.push_back(static_cast<uint32_t>(offset + first + i * step));
    }
  }
  return inner;
}

// Each word of the padded input has a stamp: the number of the filling of a half that last fetched
// it.
using Stamp = uint16_t;
constexpr Stamp kNeverFetched = 0;
constexpr Stamp kPadding = UINT16_MAX;  // Above any filling's number, so it is never missing.

// Element (m, k) of the input matrix is the word at pixels[m] + taps[k].
struct PaddedInput {
  explicit PaddedInput(const Layer& layer) : stamps(WalkedInput(layer), kPadding) {
    const Window& window = layer.window.value();
    uint64_t step = stamps.size() / window.batch;
    pixels = Spread({0}, window.batch, step);
    taps = {0};
    Offsets stored = pixels;
    for (const WindowAxis& axis : window.axes) {
      step /= axis.extent();
      pixels = Spread(pixels, axis.outputs, axis.stride * step);
      taps = Spread(taps, axis.taps, axis.dilation * step);
      const uint64_t within = axis.extent() - std::min(axis.extent(), axis.padding);
      stored = Spread(stored, std::min(axis.size, within), step, axis.padding * step);
    }
    taps = Spread(taps, window.channels, 1);
    // A depthwise layer with several filters for each channel reads it once for each.
    taps = Spread(taps, layer.k / taps.size(), 0);
    for (const uint32_t pixel : stored) std::fill_n(&stamps[pixel], window.channels, kNeverFetched);
  }

  std::vector<Stamp> stamps;
  Offsets pixels;
  Offsets taps;
};

class WindowMisses final : public Misses {
 public:
  WindowMisses(const Mapping& mapping, const Layer& layer, uint64_t half)
      : mapping_(mapping), half_(half), input_(layer) {}

  uint64_t In(const Fold& fold) override {
    if (fold.repeat != fold_.repeat) ForgetWords();  // Each repeat has an input of its own.
    fold_ = fold;
    panel_ = PanelOf(kIfmap, mapping_, fold);
    lane_ = cycle_ = 0;
    // If the column fold before read this panel into the present half, all of it is still there.
    const bool read_before = panel_.skewed && fold.first_column > 0;
    if (read_before && turned_in_fold_ < fold.index - row_folds_) return 0;
    uint64_t missing = 0;
    while (cycle_ < panel_.cycles()) {
      const uint64_t words = ReadOn(half_ - taken_);
      missing += words;
      taken_ = (taken_ + words) % half_;
      if (taken_ > 0 || words == 0) continue;
      turned_in_fold_ = fold.index;
      ForgetWords();
    }
    return missing;
  }

 private:
  void ForgetWords() {
    if (++filling_ < kPadding) return;
    for (Stamp& stamp : input_.stamps) stamp = stamp == kPadding ? kPadding : kNeverFetched;
    filling_ = kNeverFetched + 1;
  }

  // The offsets that the panel's lanes and steps add up to a word.
  std::pair<const uint32_t*, const uint32_t*> LanesAndSteps() const {
    const uint32_t* const pixels = input_.pixels.data();
    const uint32_t* const taps = input_.taps.data();
    switch (mapping_.array.dataflow) {
      case Dataflow::kWeightStationary:
        return {taps + fold_.first_row, pixels};
      case Dataflow::kOutputStationary:
        return {pixels + fold_.first_row, taps};
      case Dataflow::kInputStationary:
        break;
    }
    return {pixels + fold_.first_column, taps + fold_.first_row};
  }

  // Reads until the panel ends or `most` words were missing, and returns how many were. The run's
  // time is spent here, so the loop works on local copies, which stay in registers.
  uint64_t ReadOn(uint64_t most) {
    const auto [lanes, steps] = LanesAndSteps();
    const Panel panel = panel_;
    Stamp* const stamps = input_.stamps.data();
    const Stamp filling = filling_;
    const uint64_t skew = panel.skewed ? 1 : 0;
    uint64_t lane = lane_, room = most;
    for (uint64_t cycle = cycle_; cycle < panel.cycles(); ++cycle) {
      // A stationary panel is loaded from its last row.
      const uint64_t step = panel.skewed ? cycle : panel.steps - 1 - cycle;
      const uint64_t end = panel.skewed ? std::min(cycle + 1, panel.lanes) : panel.lanes;
      for (; lane < end; ++lane) {
        Stamp& stamp = stamps[lanes[lane] + steps[step - lane * skew]];
        if (stamp >= filling) continue;
        stamp = filling;
        if (--room > 0) continue;
        cycle_ = cycle;
        lane_ = lane + 1;
        return most;
      }
      // The lanes that have had all their steps drop out.
      lane = panel.skewed && cycle + 2 > panel.steps ? cycle + 2 - panel.steps : 0;
    }
    cycle_ = panel.cycles();
    return most - room;
  }

  const Mapping mapping_;
  const uint64_t half_;
  const uint64_t row_folds_ = mapping_.row_folds();
  PaddedInput input_;
  Stamp filling_ = kNeverFetched + 1;
  uint64_t taken_ = 0;                      // Places in the present half.
  std::optional<uint64_t> turned_in_fold_;  // Where the array last turned to a new half.
  Fold fold_;
  Panel panel_{};
  uint64_t cycle_ = 0;  // Where to read on in the panel.
  uint64_t lane_ = 0;
};

}  // namespace

bool NeedsWalk(const Layer& layer) {
  if (!layer.window) return false;
  uint64_t taps = layer.window->channels;
  for (const WindowAxis& axis : layer.window->axes) {
    const bool overlaps = axis.outputs > 1 && CeilDiv(axis.stride, axis.dilation) < axis.taps;
    if (overlaps || axis.padding > 0 || axis.overhang() > 0) return true;
    taps *= axis.taps;
  }
  return taps != layer.k;
}

uint64_t WalkedInput(const Layer& layer) {
  const Window& window = layer.window.value();
  uint64_t words = SaturatingProduct(window.batch, window.channels);
  for (const WindowAxis& axis : window.axes) words = SaturatingProduct(words, axis.extent());
  return words;
}

std::unique_ptr<Misses> WalkWindows(const Mapping& mapping, const Layer& layer, uint64_t half) {
  return std::make_unique<WindowMisses>(mapping, layer, half);
}

}  // namespace accelstat
