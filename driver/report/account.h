// Whom usage is charged to.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "driver/report/identity.h"
#include "proto/base/job_name.h"
#include "proto/base/time.h"

namespace accelstat {

// No Linux user has this uid. It is charged with what belongs to no process.
inline constexpr int32_t kNobodyUid = -1;

// No cgroup gives one of these names.
inline constexpr std::string_view kIdleJob = "(idle)";
inline constexpr std::string_view kUnattributedJob = "(unattributed)";
inline constexpr std::string_view kOtherJobs = "(others)";
inline constexpr std::string_view kPrivateJobs = "(private)";

// Users name their own units and containers, so a job is known only together with its uid.
struct Account {
  int32_t uid = 0;
  std::string job;          // Empty if it is in none.
  bool is_private = false;  // The user chose the job's name. Comparisons ignore this.

  // The job's name for this viewer.
  std::string_view JobFor(const Viewer& viewer) const {
    return is_private && !viewer.MaySee({static_cast<uid_t>(uid)}) ? kPrivateJobs : job;
  }

  bool operator==(const Account& other) const { return uid == other.uid && job == other.job; }
  bool operator<(const Account& other) const {
    return std::tie(uid, job) < std::tie(other.uid, other.job);
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Account& account) {
    return Hash::combine(std::move(hash), account.uid, account.job);
  }
};

inline Account Unattributed() { return {kNobodyUid, std::string(kUnattributedJob)}; }

// An amount of usage.
struct Amount {
  uint64_t time_us = 0;  // Busy.
  uint64_t energy_uj = 0;
  // Open or allocated; and that divided among those who held the device together.
  uint64_t held_us = 0, held_share_us = 0;
  uint64_t memory_mib_s = 0, peak_memory_bytes = 0;

  // The parts that add up. Of peaks, the highest counts.
  static constexpr std::array kSummed = {&Amount::time_us, &Amount::energy_uj, &Amount::held_us,
                                         &Amount::held_share_us, &Amount::memory_mib_s};

  Amount& operator+=(const Amount& more) {
    for (const auto part : kSummed) this->*part += more.*part;
    peak_memory_bytes = std::max(peak_memory_bytes, more.peak_memory_bytes);
    return *this;
  }
  bool operator==(const Amount&) const = default;
};

// What one account had of one device. Every source, every face and the store use this one type.
struct Usage {
  Account account;
  Amount amount;
};

// Ten years. No counter of time grows by more between two readings: such a value is a driver's
// error, and must not reach a bill.
inline constexpr uint64_t kMostGrowthUs = uint64_t{10} * 365 * 86'400 * 1'000'000;
inline constexpr uint64_t kMostGrowthUj = kMostGrowthUs * 1000;  // At a kilowatt.

// A process of this machine that uses a device. Its texts are printable.
struct HostProcess {
  pid_t pid = 0;
  uint64_t start = 0;  // In ticks since the boot. It tells apart processes that had the same pid.
  Account account;
  std::string command;
  std::vector<pid_t> ancestors;  // The parent is first.
  Clock::time_point ancestors_read_at;
};

}  // namespace accelstat
