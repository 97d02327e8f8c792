// Joins a dump's runs with their script: what each counter counted between one jprobe and the next.
#pragma once

#include <optional>

#include "proto/probes/attach.h"
#include "proto/probes/metadata.h"
#include "proto/probes/run_reader.h"

namespace accelstat {

// The stretch of a uC's work that ends at one jprobe, in one run or summed over all.
struct Stretch {
  std::string name;  // The layer's, or else the probe's.
  std::string probe;
  uint32_t uc = 0;
  uint64_t runs = 0;
  uint64_t cycles = 0;
  const std::vector<ct::Counter>* counters = nullptr;
  std::vector<std::optional<uint64_t>> counts;  // For each counter, if it was read.
};

class ProbeJoin {
 public:
  // `groups` must outlive it.
  ProbeJoin(const ct::Script& script, const ct::CounterGroups& groups);

  // Returns the run's own stretches, each uC's in the order of time.
  std::vector<Stretch> Add(const std::vector<ct::Firing>& run);

  uint64_t runs() const { return runs_; }
  bool matched() const { return matched_; }
  // Those that fired, in the script's order.
  std::vector<Stretch> Totals() const;
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  struct Site {
    ct::ProbeType type{};
    size_t order = 0;
    std::string wide_time;  // The keys of its timestamps.
    std::string narrow_time;
    Stretch total;
  };
  struct Time {
    uint64_t cycles = 0;
    bool wide = false;
  };
  struct Mark {
    Site* site = nullptr;
    const ct::Firing* firing = nullptr;
    std::optional<Time> time;
  };

  static uint64_t Between(Time from, Time to);
  static void SortByTime(std::vector<Mark>& marks, std::optional<Time> begin,
                         std::optional<Time> end);
  void AddChain(const std::vector<Mark>& marks, std::optional<Time> previous,
                std::vector<Stretch>& stretches);

  std::map<std::string, Site> sites_;
  uint64_t runs_ = 0;
  bool matched_ = false;
  std::set<std::string> warnings_;
};

}  // namespace accelstat
