#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace accelstat {

inline constexpr uint32_t kMaxUids = 65'536;
// Holds the time of the uids that a full table had to let go.
inline constexpr int32_t kOverflowUid = std::numeric_limits<int32_t>::min();

// A copy of the table by ascending uid, with one value for each column.
struct UidRows {
  std::vector<uint32_t> frequencies_khz;
  std::vector<int32_t> uids;
  std::vector<uint64_t> time_us;
  std::vector<uint64_t> energy_uj;  // Of each uid, over its lifetime.

  std::span<const uint64_t> row(size_t i) const {
    return std::span(time_us).subspan(i * frequencies_khz.size(), frequencies_khz.size());
  }
};

enum class Since : uint8_t { kStart, kClear };

// Time per uid and frequency slot, in bounded memory and constant time per record.
class UidTable {
 public:
  explicit UidTable(uint32_t slots, uint32_t capacity = kMaxUids);

  [[gnu::always_inline]] void Add(int32_t uid, uint32_t slot, uint64_t time_us) {
    const Hint hint = HintFor(uid);
    uint64_t* row = Row(hint.uid == uid && hint.row != kNoRow ? hint.row : Find(uid));
    row[0] = ++clock_;
    row[1 + slot] += time_us;
  }

  // If the uid has been evicted, it goes where its time went.
  void AddEnergy(int32_t uid, uint64_t energy_uj);

  void Widen(uint32_t slots);
  // Moves the baseline that Since::kClear counts from.
  void Clear();

  // Fills all but the frequencies.
  void CopyRows(Since since, std::span<const uint16_t> columns, UidRows& out) const;
  // A bit for each slot that holds time.
  uint32_t BookedSlots() const;

  size_t size() const { return uids_.size(); }
  uint64_t evicted() const { return evicted_; }
  // Changes whenever the contents or the baseline do.
  uint64_t version() const { return clock_ + energy_adds_; }

 private:
  friend class StateCodec;
  struct Candidate {
    uint64_t last_active;
    uint32_t row;
  };

  // A direct-mapped cache before the hash map, which nearly halves the cost of a record. Uids
  // chosen to collide in it only cost the map's lookup.
  static constexpr uint32_t kNoRow = UINT32_MAX;
  struct Hint {
    int32_t uid = 0;
    uint32_t row = kNoRow;
  };

  Hint& HintFor(int32_t uid) {
    return hints_[(static_cast<uint32_t>(uid) * 0x9E3779B1u) >> hint_shift_];
  }
  uint32_t Find(int32_t uid);
  void Forget(int32_t uid);
  uint64_t* Row(uint32_t row) { return &cells_[size_t{row} * stride_]; }
  uint32_t Insert(int32_t uid);
  uint32_t Evict();
  uint32_t IdlestRow();

  uint32_t capacity_;
  uint32_t stride_;
  absl::flat_hash_map<int32_t, uint32_t> rows_by_uid_;
  uint32_t hint_shift_ = 26;
  std::vector<Hint> hints_ = std::vector<Hint>(64);
  std::vector<int32_t> uids_;
  std::vector<uint64_t> cells_;      // A row is the clock at its last record, then its slots.
  std::vector<uint64_t> baseline_;   // `cells_` at the last clear; later rows are not in it.
  std::vector<uint64_t> energy_uj_;  // By row.
  uint64_t energy_adds_ = 0;
  uint64_t clock_ = 0;
  uint64_t cleared_at_ = 0;
  uint64_t evicted_ = 0;
  std::vector<Candidate> idlest_;         // The idlest is last.
  mutable std::vector<uint32_t> sorted_;  // Rows by uid; empty when out of date.
};

}  // namespace accelstat
