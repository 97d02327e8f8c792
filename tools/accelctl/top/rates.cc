#include "tools/accelctl/top/rates.h"

#include <algorithm>

#include "driver/report/account.h"
#include "proto/base/uid.h"
#include "tools/accelctl/snapshot_text.h"

namespace accelstat::top {
namespace {

constexpr size_t kHistoryLength = 512;
constexpr int32_t kEvictedUid = INT32_MIN;

// Its time, where an engine of which there are two counts half.
double WeightedUs(const accel::v1::ProcessUsage& process) {
  if (process.engines().empty()) return static_cast<double>(process.time_us());
  double time_us = 0;
  for (const accel::v1::EngineUsage& engine : process.engines()) {
    time_us += static_cast<double>(engine.time_us()) / std::max(engine.capacity(), 1u);
  }
  return time_us;
}

}  // namespace

void Rates::Restart() {
  before_.reset();
  busy_.reset();
  shares_.clear();
  engines_.clear();
  processes_ns_.reset();
  processes_.clear();
}

void Rates::Measure(const Totals& before, const Totals& now, const accel::v1::Snapshot& snapshot) {
  const double span_us = static_cast<double>(now.simulated_ns - before.simulated_ns) / 1e3;
  double capacity_us = span_us * std::max(snapshot.device().clusters(), 1u);
  uint64_t left_us = now.sum_us - before.sum_us;
  double all_engines = 0, busiest_engine = 0;
  engines_.clear();
  for (const accel::v1::EngineUsage& engine : snapshot.engines()) {
    const auto old = before.engine_us.find(engine.name());
    const uint64_t old_us = old == before.engine_us.end() ? 0 : old->second;
    const double share =
        static_cast<double>(engine.time_us() - std::min(engine.time_us(), old_us)) / span_us /
        std::max(engine.capacity(), 1u);
    all_engines += share;
    busiest_engine = std::max(busiest_engine, engines_[engine.name()] = std::min(1.0, share));
  }
  // A uid's time is not known by engine, so the uids divide the engines' shares by their time.
  if (all_engines > 0 && left_us > 0) capacity_us = static_cast<double>(left_us) / all_engines;
  // Time is booked when a span of work ends, so a short interval can hold more than fits.
  const auto share = [&](uint64_t us) {
    return std::min(1.0, static_cast<double>(us) / capacity_us);
  };
  busy_ = engines_.empty() ? share(left_us) : busiest_engine;
  shares_.clear();
  for (const auto& [uid, time_us] : now.uid_us) {
    if (uid == kEvictedUid) continue;
    const auto old = before.uid_us.find(uid);
    // A row that was evicted and came back started again from 0.
    const bool continues = old != before.uid_us.end() && old->second <= time_us;
    const uint64_t grown_us = continues ? time_us - old->second : time_us;
    if (grown_us > 0) shares_[uid] = share(grown_us);
    left_us -= std::min(left_us, grown_us);
  }
  // Use the remainder: this row's own growth includes the whole past of newly evicted uids.
  shares_[kEvictedUid] = share(left_us);
}

void Rates::Add(const accel::v1::Snapshot& snapshot, const accel::v1::MemoryView& dram,
                const accel::v1::MemoryView& l1, Sample& sample,
                const accel::v1::ProcessList& processes) {
  const accel::v1::Device& device = snapshot.device();
  Totals now{.simulated_ns = device.health().simulated_time_ns()};
  now.uid_us.reserve(static_cast<size_t>(snapshot.uids_size()));
  for (const auto& usage : snapshot.uids()) now.sum_us += now.uid_us[usage.uid()] = TotalUs(usage);
  for (const auto& engine : snapshot.engines()) now.engine_us[engine.name()] = engine.time_us();

  if (before_ && (now.simulated_ns < before_->simulated_ns || now.sum_us < before_->sum_us)) {
    Restart();
  }
  const bool still = before_ && now.simulated_ns == before_->simulated_ns;
  // A suspended device sends no reports, so its clock only seems to have stopped.
  const bool asleep = still && device.health().status() == "suspended";
  const bool paused = still && !asleep && !device.health().stale();
  if (asleep) {
    busy_ = 0;
    shares_.clear();
  } else if (before_ && !still) {
    Measure(*before_, now, snapshot);
  }
  if (LacksTime(device) || device.health().status() == "absent") busy_.reset();
  if (!paused) history_.push_back(still && !asleep ? Share() : busy_);
  if (history_.size() > kHistoryLength) history_.pop_front();
  if (!still) before_ = std::move(now);
  // A real device's time never stands still: it has only not been read again yet.
  const bool live = !device.id().empty() && device.source() != "replayed";
  sample.devices.push_back({device, busy_, paused && !live, history_,
                            PoolUse{dram.total_bytes_allocated(), dram.total_bytes()},
                            PoolUse{l1.total_bytes_allocated(), l1.total_bytes()}, engines_});
  AddUsers(snapshot, dram, l1, processes, sample);
  AddProcesses(device, processes, sample);
}

void Rates::AddUsers(const accel::v1::Snapshot& snapshot, const accel::v1::MemoryView& dram,
                     const accel::v1::MemoryView& l1, const accel::v1::ProcessList& processes,
                     Sample& sample) const {
  const accel::v1::Device& device = snapshot.device();
  const bool real = device.is_hardware_like();
  // A recording keeps the device's memory, but not whose it was.
  const bool memory_known = !real || (device.bases().memory() != accel::v1::Bases::UNKNOWN &&
                                      device.source() != "replayed");
  absl::flat_hash_map<int32_t, size_t> rows;
  const auto row = [&](int32_t uid) -> UserUse& {
    const auto [found, added] = rows.try_emplace(uid, sample.users.size());
    if (added) {
      const auto share = shares_.find(uid);
      sample.users.push_back({.device = device.index(),
                              .uid = ShownUid(uid),
                              .real = real,
                              .memory_known = memory_known && !(real && uid == kNobodyUid),
                              .time_known = !LacksTime(device),
                              .estimated = EstimatesTime(device)});
      if (busy_) sample.users.back().share = share == shares_.end() ? 0 : share->second;
    }
    return sample.users[found->second];
  };
  for (const auto& usage : snapshot.uids()) {
    row(usage.uid()).time_us = TotalUs(usage);
    row(usage.uid()).time_known = true;
  }
  for (const auto& held : real ? processes.uids() : dram.uids()) {
    row(static_cast<int32_t>(held.uid())).dram_bytes = held.bytes();
  }
  for (const auto& held : l1.uids()) row(static_cast<int32_t>(held.uid())).l1_bytes = held.bytes();
}

void Rates::AddProcesses(const accel::v1::Device& device, const accel::v1::ProcessList& list,
                         Sample& sample) {
  const uint64_t before_ns = processes_ns_.value_or(list.clock_ns());
  const double capacity_us =
      static_cast<double>(list.clock_ns() - std::min(list.clock_ns(), before_ns)) / 1e3 *
      std::max(device.clusters(), 1u);
  std::map<ProcessKey, ProcessRow> before = std::exchange(processes_, {});
  processes_ns_ = list.clock_ns();
  for (const accel::v1::ProcessUsage& process : list.processes()) {
    const ProcessKey key(process.pid(), process.uid());
    const ProcessRow& old = before[key];
    ProcessRow row{device.index(), process, old.share, EstimatesTime(device)};
    if (capacity_us > 0 && process.has_time_us()) {
      // If its time has fallen, the pid is another process's by now.
      const double old_us = old.info.time_us() <= process.time_us() ? WeightedUs(old.info) : 0;
      row.share = std::clamp((WeightedUs(process) - old_us) / capacity_us, 0.0, 1.0);
    }
    sample.processes.push_back(processes_[key] = std::move(row));
  }
}

}  // namespace accelstat::top
