#pragma once

#include <optional>
#include <vector>

#include "firmware-sim/engine/engine.h"

namespace accelstat {

// A memory's space and timing. It holds no data. The caller keeps totals and times below 2^63.
class Memory {
 public:
  struct Config {
    std::optional<uint64_t> capacity_bits;  // None: no limit.
    uint32_t banks = 1;                     // How many words a read gets at once.
    uint32_t ports = 1;                     // How many accesses can be under way at once.
    SimTime read_time = 0;                  // For one word from each bank.
    SimTime write_time = 0;                 // For a write of any size.
  };
  struct Stats {
    uint64_t read_bits = 0;
    uint64_t written_bits = 0;
    uint64_t used_bits = 0;
    uint64_t peak_bits = 0;
  };

  explicit Memory(const Config& config) : config_(config), port_free_(config.ports) {}

  // False, with nothing changed, if it does not fit.
  [[nodiscard]] bool Allocate(uint64_t bits);
  void Free(uint64_t bits) { stats_.used_bits -= bits; }

  // These count an access, and return how long it takes once it has a port.
  SimTime Read(uint64_t words, uint64_t bits);
  SimTime Write(uint64_t bits);

  // Books the bank's port, or else the first that is free, and returns when the access begins.
  // One that takes no time needs no port.
  SimTime Reserve(SimTime now, SimTime duration, std::optional<uint32_t> bank = {});

  const Config& config() const { return config_; }
  const Stats& stats() const { return stats_; }

 private:
  Config config_;
  std::vector<SimTime> port_free_;
  Stats stats_;
};

}  // namespace accelstat
