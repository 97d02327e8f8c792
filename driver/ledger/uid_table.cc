#include "driver/ledger/uid_table.h"

#include <algorithm>
#include <numeric>

namespace accelstat {
namespace {

void Restride(std::vector<uint64_t>& cells, size_t from, size_t to) {
  std::vector<uint64_t> wider(cells.size() / from * to);
  for (size_t row = 0; row < cells.size() / from; ++row) {
    std::copy_n(&cells[row * from], from, &wider[row * to]);
  }
  cells = std::move(wider);
}

void MoveRow(std::vector<uint64_t>& cells, size_t stride, size_t from, size_t to) {
  uint64_t* source = &cells[from * stride];
  uint64_t* target = &cells[to * stride];
  target[0] = std::max(target[0], std::exchange(source[0], 0));
  for (size_t i = 1; i < stride; ++i) target[i] += std::exchange(source[i], 0);
}

}  // namespace

UidTable::UidTable(uint32_t slots, uint32_t capacity) : capacity_(capacity), stride_(1 + slots) {}

uint32_t UidTable::Find(int32_t uid) {
  const auto found = rows_by_uid_.find(uid);
  const uint32_t row = found != rows_by_uid_.end() ? found->second : Insert(uid);
  if (hints_.size() < 3 * uids_.size()) hints_.assign(size_t{1} << (32 - --hint_shift_), {});
  HintFor(uid) = {uid, row};
  return row;
}

void UidTable::Forget(int32_t uid) {
  rows_by_uid_.erase(uid);
  HintFor(uid) = {};
}

uint32_t UidTable::Insert(int32_t uid) {
  sorted_.clear();
  auto row = static_cast<uint32_t>(uids_.size());
  if (row < capacity_) {
    uids_.push_back(uid);
    cells_.resize(cells_.size() + stride_);
    energy_uj_.push_back(0);
  } else {
    if (!rows_by_uid_.contains(kOverflowUid)) {
      // The idlest row becomes the overflow row, with its time.
      row = IdlestRow();
      Forget(std::exchange(uids_[row], kOverflowUid));
      rows_by_uid_.emplace(kOverflowUid, row);
      ++evicted_;
      if (uid == kOverflowUid) return row;
    }
    row = Evict();
    uids_[row] = uid;
  }
  rows_by_uid_.emplace(uid, row);
  return row;
}

uint32_t UidTable::Evict() {
  const uint32_t row = IdlestRow();
  const uint32_t overflow = rows_by_uid_.at(kOverflowUid);
  MoveRow(cells_, stride_, row, overflow);
  energy_uj_[overflow] += std::exchange(energy_uj_[row], 0);
  if (!baseline_.empty()) {
    baseline_.resize(cells_.size());
    MoveRow(baseline_, stride_, row, overflow);
  }
  Forget(uids_[row]);
  ++evicted_;
  return row;
}

// One scan finds the idlest eighth of the rows and serves that many evictions or records. So the
// order is exact and the cost constant, with no list to maintain on every record.
uint32_t UidTable::IdlestRow() {
  for (;;) {
    while (!idlest_.empty()) {
      const Candidate candidate = idlest_.back();
      idlest_.pop_back();
      if (Row(candidate.row)[0] == candidate.last_active) return candidate.row;
    }
    for (uint32_t row = 0; row < uids_.size(); ++row) {
      if (uids_[row] != kOverflowUid) idlest_.push_back({Row(row)[0], row});
    }
    const auto later = [](Candidate a, Candidate b) { return a.last_active > b.last_active; };
    const auto kept = idlest_.end() - static_cast<ptrdiff_t>((idlest_.size() + 7) / 8);
    std::nth_element(idlest_.begin(), kept, idlest_.end(), later);
    idlest_.erase(idlest_.begin(), kept);
    std::sort(idlest_.begin(), idlest_.end(), later);
  }
}

void UidTable::AddEnergy(int32_t uid, uint64_t energy_uj) {
  const uint32_t row = Find(evicted_ > 0 && !rows_by_uid_.contains(uid) ? kOverflowUid : uid);
  energy_uj_[row] += energy_uj;
  ++energy_adds_;
}

void UidTable::Widen(uint32_t slots) {
  if (1 + slots <= stride_) return;
  Restride(cells_, stride_, 1 + slots);
  Restride(baseline_, stride_, 1 + slots);
  stride_ = 1 + slots;
}

void UidTable::Clear() {
  baseline_ = cells_;
  cleared_at_ = ++clock_;
}

void UidTable::CopyRows(Since since, std::span<const uint16_t> columns, UidRows& out) const {
  if (sorted_.empty()) {
    sorted_.resize(uids_.size());
    std::iota(sorted_.begin(), sorted_.end(), 0);
    std::sort(sorted_.begin(), sorted_.end(),
              [this](uint32_t a, uint32_t b) { return uids_[a] < uids_[b]; });
  }
  out.uids.reserve(uids_.size());
  out.energy_uj.reserve(uids_.size());
  out.time_us.reserve(uids_.size() * columns.size());
  for (const uint32_t row : sorted_) {
    const size_t at = size_t{row} * stride_;
    if (since == Since::kClear && cells_[at] < cleared_at_) continue;
    const bool subtract = since == Since::kClear && at < baseline_.size();
    out.uids.push_back(uids_[row]);
    out.energy_uj.push_back(energy_uj_[row]);
    for (const uint16_t slot : columns) {
      out.time_us.push_back(cells_[at + 1 + slot] - (subtract ? baseline_[at + 1 + slot] : 0));
    }
  }
}

uint32_t UidTable::BookedSlots() const {
  uint32_t booked = 0;
  for (size_t at = 0; at < cells_.size(); at += stride_) {
    for (uint32_t slot = 0; slot + 1 < stride_; ++slot) {
      if (cells_[at + 1 + slot] != 0) booked |= 1u << slot;
    }
  }
  return booked;
}

}  // namespace accelstat
