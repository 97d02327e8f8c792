#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "accel/v1/accel.pb.h"

namespace accelstat::top {

// From 0 to 1; empty until simulated time has passed between two samples.
using Share = std::optional<double>;

inline bool EstimatesTime(const accel::v1::Device& device) {
  return device.bases().time() == accel::v1::Bases::ESTIMATED;
}

struct UserUse {
  uint32_t device = 0;
  int64_t uid = 0;
  Share share;
  uint64_t time_us = 0;
  uint64_t dram_bytes = 0;
  uint64_t l1_bytes = 0;
  bool real = false;  // Of a real device, whose memory is all in `dram_bytes`.
  bool memory_known = true, time_known = true, estimated = false;
};

struct ProcessRow {
  uint32_t device = 0;
  accel::v1::ProcessUsage info;
  Share share;
  bool estimated = false;
};

struct PoolUse {
  uint64_t used_bytes = 0;
  uint64_t total_bytes = 0;
};

struct DeviceUse {
  accel::v1::Device info;
  Share busy;
  bool paused = false;        // No simulated time has passed since the sample before.
  std::deque<Share> history;  // Of `busy`, oldest first; empty values are gaps.
  PoolUse dram;
  PoolUse l1;
  std::map<std::string, double> engines;  // The share of each, on a real device.
};

struct Sample {
  std::vector<DeviceUse> devices;
  std::vector<UserUse> users;  // One for each device and uid.
  std::vector<ProcessRow> processes;
};

// Turns successive lifetime totals of one device into shares. Keep one for each device.
class Rates {
 public:
  // Appends the device, its users and its processes to `sample`.
  void Add(const accel::v1::Snapshot& snapshot, const accel::v1::MemoryView& dram,
           const accel::v1::MemoryView& l1, Sample& sample,
           const accel::v1::ProcessList& processes = {});
  // Forgets the last totals, since the next may come from another daemon.
  void Restart();

 private:
  struct Totals {
    uint64_t simulated_ns = 0;
    uint64_t sum_us = 0;
    absl::flat_hash_map<int32_t, uint64_t> uid_us;
    std::map<std::string, uint64_t> engine_us;
  };
  using ProcessKey = std::pair<int32_t, int32_t>;  // Its pid and uid.

  void Measure(const Totals& before, const Totals& now, const accel::v1::Snapshot& snapshot);
  void AddUsers(const accel::v1::Snapshot& snapshot, const accel::v1::MemoryView& dram,
                const accel::v1::MemoryView& l1, const accel::v1::ProcessList& processes,
                Sample& sample) const;
  void AddProcesses(const accel::v1::Device& device, const accel::v1::ProcessList& list,
                    Sample& sample);

  std::optional<Totals> before_;
  Share busy_;
  absl::flat_hash_map<int32_t, double> shares_;
  std::map<std::string, double> engines_;
  std::deque<Share> history_;

  // The list has a clock of its own, since it may be of a later sample than the totals.
  std::optional<uint64_t> processes_ns_;
  std::map<ProcessKey, ProcessRow> processes_;
};

}  // namespace accelstat::top
