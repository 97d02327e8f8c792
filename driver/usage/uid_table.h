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

  std::span<const uint64_t> row(size_t i) const {
    return std::span(time_us).subspan(i * frequencies_khz.size(), frequencies_khz.size());
  }
};

enum class Since : uint8_t { kStart, kClear };

// Time per uid and frequency slot, in bounded memory and constant time per record.
class UidTable {
 public:
  explicit UidTable(uint32_t slots, uint32_t capacity = kMaxUids);

  void Add(int32_t uid, uint32_t slot, uint64_t time_us) {
    const auto found = rows_by_uid_.find(uid);
    uint64_t* row = Row(found != rows_by_uid_.end() ? found->second : Insert(uid));
    row[0] = ++clock_;
    row[1 + slot] += time_us;
  }

  void Widen(uint32_t slots);
  // Moves the baseline that Since::kClear counts from.
  void Clear();

  // Fills `uids` and `time_us`.
  void CopyRows(Since since, std::span<const uint16_t> columns, UidRows& out) const;
  // A bit for each slot that holds time.
  uint32_t BookedSlots() const;

  size_t size() const { return uids_.size(); }
  uint64_t evicted() const { return evicted_; }
  // Changes whenever the contents or the baseline do.
  uint64_t version() const { return clock_; }

 private:
  friend class StateCodec;
  struct Candidate {
    uint64_t last_active;
    uint32_t row;
  };

  uint64_t* Row(uint32_t row) { return &cells_[size_t{row} * stride_]; }
  uint32_t Insert(int32_t uid);
  uint32_t Evict();
  uint32_t IdlestRow();

  uint32_t capacity_;
  uint32_t stride_;
  absl::flat_hash_map<int32_t, uint32_t> rows_by_uid_;
  std::vector<int32_t> uids_;
  std::vector<uint64_t> cells_;     // A row is the clock at its last record, then its slots.
  std::vector<uint64_t> baseline_;  // `cells_` at the last clear; later rows are not in it.
  uint64_t clock_ = 0;
  uint64_t cleared_at_ = 0;
  uint64_t evicted_ = 0;
  std::vector<Candidate> idlest_;         // The idlest is last.
  mutable std::vector<uint32_t> sorted_;  // Rows by uid; empty when out of date.
};

}  // namespace accelstat
