#include "driver/ledger/ledger.h"

#include <algorithm>

#include "driver/ledger/process_table.h"

namespace accelstat {
namespace {

bool Overflows(uint64_t total, uint64_t amount) { return total + amount < total; }

}  // namespace

void Ledger::Level::KeepMax(uint64_t value) {
  lifetime = std::max(lifetime, value);
  since_clear = std::max(since_clear, value);
}

Ledger::Ledger(const Chip& chip, uint32_t max_uids)
    : chip_(&chip),
      coverage_(Coverage::Of(chip)),
      frequencies_(chip),
      uids_(frequencies_.slot_count(), max_uids) {}

void Ledger::Add(const Report& report) {
  ++reports_seen_;
  // Firmware's records go straight to the uid table, since only they have the frequencies.
  if (report.firmware) AddFirmware(*report.firmware);
  for (const Usage& usage : report.usage) {
    const auto& [account, amount] = usage;
    if (!report.firmware && amount.time_us > 0) AddTime(account.uid, amount.time_us);
    if (amount.energy_uj > 0) AddEnergy(account, amount.energy_uj);
    if (!account.job.empty() && account.job != kIdleJob && amount != Amount()) jobs_.Add(usage);
  }
  for (const EngineTime& engine : report.engines) AddEngineTime(engine, engines_);
}

void Ledger::AddFirmware(const FirmwareMetrics& firmware) {
  metrics_version_ = std::max(metrics_version_, firmware.version);
  // Usage that came in no buffer tells clusters apart, as version 2 does.
  if (metrics_version_ == 0 && !(firmware.charges.empty() && firmware.readings.empty())) {
    metrics_version_ = 2;
  }
  const std::span<const Charge> charges = firmware.charges;
  size_t done = 0;
  for (const auto& [khz, charges_before] : firmware.announcements) {
    AddCharges(charges.first(charges_before).subspan(done));
    done = charges_before;
    Announce(khz);
  }
  AddCharges(charges.subspan(done));
  for (const Reading& reading : firmware.readings) AddReading(reading);
  for (const auto& [thread, bytes] : firmware.stacks) stacks_.at(thread).KeepMax(bytes);
  for (const Rejection reason : firmware.rejections) Reject(reason);
}

// Time with no frequency goes to the first column of tpu_usage.
void Ledger::AddTime(int32_t uid, uint64_t time_us) {
  if (Overflows(total_time_us_, time_us)) return Reject(Rejection::kOverflow);
  if (metrics_version_ == 0) metrics_version_ = 2;
  total_time_us_ += time_us;
  uids_.Add(uid, frequencies_.columns().front(), time_us);
}

void Ledger::AddEnergy(const Account& account, uint64_t energy_uj) {
  if (Overflows(energy_uj_, energy_uj)) return Reject(Rejection::kOverflow);
  energy_uj_ += energy_uj;
  if (account.job == kIdleJob) {
    idle_energy_uj_ += energy_uj;
  } else {
    uids_.AddEnergy(account.uid, energy_uj);
  }
}

void Ledger::AddCharges(std::span<const Charge> charges) {
  // Locals, which the compiler need not load again after each store to a total.
  const uint32_t clusters = chip_->clusters;
  uint64_t total_us = total_time_us_;
  for (const Charge& charge : charges) {
    if (charge.cluster >= clusters || Overflows(total_us, charge.time_us)) [[unlikely]] {
      Reject(charge.cluster >= clusters ? Rejection::kUnknownCluster : Rejection::kOverflow);
      continue;
    }
    total_us += charge.time_us;
    const FrequencyColumns::Match match = frequencies_.Find(charge.khz);
    if (!match.exact) [[unlikely]] {
      ++unlisted_records_;
      unlisted_khz_ = charge.khz;
    }
    uids_.Add(charge.uid, match.slot, charge.time_us);
  }
  total_time_us_ = total_us;
}

std::optional<Rejection> Ledger::Refusal(const Reading& reading) const {
  if (reading.cluster >= chip_->clusters) return Rejection::kUnknownCluster;
  const MetricKind kind = kMetrics[reading.metric.index].kind;
  if (kind == MetricKind::kUtilization && reading.value > 100) return Rejection::kBadUtilization;
  if (kind == MetricKind::kCounter && Overflows(DeviceTotal(reading.metric.index), reading.value)) {
    return Rejection::kOverflow;
  }
  return std::nullopt;
}

void Ledger::AddReading(const Reading& reading) {
  if (const std::optional<Rejection> reason = Refusal(reading)) return Reject(*reason);
  const size_t metric = reading.metric.index;
  Level& level = levels_[metric][reading.cluster];
  switch (kMetrics[metric].kind) {
    case MetricKind::kCounter:
      level.lifetime += reading.value;
      level.since_clear += reading.value;
      return;
    case MetricKind::kWatermark:
      return level.KeepMax(reading.value);
    case MetricKind::kUtilization:
      level.lifetime = reading.value;
      if (reading.value != 0 || !chip_->ignores_zero_utilization) level.since_clear = reading.value;
      return;
  }
}

void Ledger::Announce(uint32_t khz) {
  const uint32_t booked = frequencies_.any_announced() ? 0 : uids_.BookedSlots();
  if (!frequencies_.Announce(khz, booked)) return Reject(Rejection::kTooManyFrequencies);
  uids_.Widen(frequencies_.slot_count());
  ++announcements_;
}

uint64_t Ledger::DeviceTotal(size_t metric) const {
  uint64_t total = 0;
  for (const Level& level : std::span(levels_[metric]).first(chip_->clusters)) {
    total = kMetrics[metric].kind == MetricKind::kCounter ? total + level.lifetime
                                                          : std::max(total, level.lifetime);
  }
  return total;
}

std::vector<uint32_t> Ledger::FrequenciesKhz() const {
  std::vector<uint32_t> khz;
  for (const uint16_t slot : frequencies_.columns()) khz.push_back(frequencies_.khz(slot));
  return khz;
}

std::shared_ptr<const UidRows> Ledger::Rows(Since since) const {
  CachedRows& cached = cached_rows_[static_cast<size_t>(since)];
  if (auto shared = cached.rows.lock(); shared && cached.version == rows_version()) return shared;
  auto rows = std::make_shared<UidRows>();
  rows->frequencies_khz = FrequenciesKhz();
  uids_.CopyRows(since, frequencies_.columns(), *rows);
  cached = {rows_version(), rows};
  return rows;
}

void Ledger::ClearMetric(size_t metric) {
  for (Level& level : levels_[metric]) level.since_clear = 0;
}

void Ledger::ClearStacks() {
  for (Level& level : stacks_) level.since_clear = 0;
}

}  // namespace accelstat
