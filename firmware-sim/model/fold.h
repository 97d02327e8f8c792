// What one fold costs, by either timing model.
#pragma once

#include <algorithm>

#include "firmware-sim/model/mapping.h"

namespace accelstat {

enum class FoldModel : uint8_t {
  kScaleSim,  // Every fold pays for the whole array.
  kEqueue,    // A fold pays for the rows and columns that it uses.
};

// One piece of a layer that fits on the array.
struct Fold {
  uint64_t rows = 0;  // In use.
  uint64_t columns = 0;
  bool last = false;   // Of its layer.
  uint64_t index = 0;  // In its layer.
  uint64_t repeat = 0;
  uint64_t first_row = 0;  // Of the two sides that are laid over the array.
  uint64_t first_column = 0;
};

// Folds run through the rows, then the columns, then the repeats.
inline Fold FoldAt(const Mapping& mapping, uint64_t index, uint64_t repeat, uint64_t row,
                   uint64_t column) {
  Fold fold{.rows = std::min(mapping.array.rows, mapping.over_rows - row),
            .columns = std::min(mapping.array.columns, mapping.over_columns - column),
            .index = index,
            .repeat = repeat,
            .first_row = row,
            .first_column = column};
  fold.last = row + fold.rows == mapping.over_rows &&
              column + fold.columns == mapping.over_columns && repeat + 1 == mapping.repeats;
  return fold;
}

inline Fold FirstFold(const Mapping& mapping) { return FoldAt(mapping, 0, 0, 0, 0); }

inline Fold LastFold(const Mapping& mapping) {
  return FoldAt(mapping, mapping.folds() - 1, mapping.repeats - 1,
                (mapping.row_folds() - 1) * mapping.array.rows,
                (mapping.column_folds() - 1) * mapping.array.columns);
}

// `fold` must not be the last.
inline Fold NextFold(const Mapping& mapping, const Fold& fold) {
  const uint64_t index = fold.index + 1;
  const uint64_t row = fold.first_row + fold.rows, column = fold.first_column + fold.columns;
  if (row < mapping.over_rows) return FoldAt(mapping, index, fold.repeat, row, fold.first_column);
  if (column < mapping.over_columns) return FoldAt(mapping, index, fold.repeat, 0, column);
  return FoldAt(mapping, index, fold.repeat + 1, 0, 0);
}

struct FoldTiming {
  // In cycles, one after the other.
  uint64_t load = 0;
  uint64_t stream = 0;
  uint64_t drain = 0;
  // The cycles that compute utilization is measured against.
  uint64_t compute_window = 0;

  uint64_t cycles() const { return load + stream + drain; }
};

inline FoldTiming TimeFold(FoldModel model, const Mapping& mapping, const Fold& fold) {
  const bool loads = mapping.array.dataflow != Dataflow::kOutputStationary;
  if (model == FoldModel::kScaleSim) {
    const uint64_t load = loads ? mapping.array.rows : 0;
    return {.load = load,
            .stream = mapping.fold_cycles() - load - (fold.last ? 1 : 0),
            .compute_window = mapping.fold_cycles() + (loads ? mapping.array.columns - 1 : 0)};
  }
  // Output-stationary folds overlap: each drains while the next streams in.
  const uint64_t drain = loads || fold.last ? fold.rows + fold.columns : 0;
  return {.load = loads ? fold.rows : 0,
          .stream = mapping.in_time,
          .drain = drain,
          .compute_window = mapping.in_time + drain};
}

// Elements that pass between the array and its three SRAMs.
struct SramTraffic {
  uint64_t ifmap_reads = 0;
  uint64_t filter_reads = 0;
  uint64_t ofmap_writes = 0;

  SramTraffic& operator+=(const SramTraffic& other) {
    ifmap_reads += other.ifmap_reads;
    filter_reads += other.filter_reads;
    ofmap_writes += other.ofmap_writes;
    return *this;
  }
};

inline SramTraffic FoldTraffic(FoldModel model, const Mapping& mapping, const Fold& fold) {
  const uint64_t held = fold.rows * fold.columns;
  const uint64_t by_rows = fold.rows * mapping.in_time;
  const uint64_t by_columns = fold.columns * mapping.in_time;
  if (mapping.array.dataflow == Dataflow::kWeightStationary) return {by_rows, held, by_columns};
  if (mapping.array.dataflow == Dataflow::kInputStationary) return {held, by_rows, by_columns};
  // SCALE-Sim counts one more write for each row and column of the array.
  const uint64_t edge =
      model == FoldModel::kScaleSim ? mapping.array.rows + mapping.array.columns : 0;
  return {by_rows, by_columns, held + edge};
}

}  // namespace accelstat
