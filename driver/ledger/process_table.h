#pragma once

#include <map>

#include "driver/report/report.h"

namespace accelstat {

// The processes that have a device open, with the time of each since it was first seen.
class ProcessTable {
 public:
  // The time of a process's descendants, those that have ended included.
  struct Family {
    pid_t ancestor;
    Clock::time_point since;
    uint64_t time_us = 0;
    uint64_t peak_memory_bytes = 0;
    // As of the last report.
    uint64_t memory_bytes = 0;
    bool left_work = false;
  };
  using Key = std::tuple<pid_t, uint64_t, int32_t>;  // Its pid, its start and the uid it acts as.

  // Drops the processes that the report does not list.
  void Add(const Report& report);
  const std::map<Key, ProcessUse>& all() const { return rows_; }

  // It counts for as long as it is held, for the processes that are first seen from now on.
  std::shared_ptr<const Family> Follow(pid_t ancestor);
  bool followed() const;

 private:
  void AddToFamilies(const ProcessUse& use);

  std::map<Key, ProcessUse> rows_;
  std::multimap<pid_t, std::weak_ptr<Family>> families_;
};

// Adds to the engine of that name, or appends it.
void AddEngineTime(const EngineTime& more, std::vector<EngineTime>& engines);

}  // namespace accelstat
