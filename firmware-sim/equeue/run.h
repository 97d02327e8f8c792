// Runs an EQueue program on the engine.
#pragma once

#include <functional>

#include "firmware-sim/engine/connection.h"
#include "firmware-sim/engine/executor.h"
#include "firmware-sim/equeue/program.h"

namespace accelstat::equeue {

// For cycles, for ops, and for the bits allocated and moved.
inline constexpr uint64_t kMaxTotal = uint64_t{1} << 62;

// For the parsed program and its run together, so that the whole process fits in 512 MiB.
inline constexpr size_t kMaxSimulatorBytes = size_t{432} << 20;

struct RunOptions {
  uint64_t max_steps = 2'000'000'000;  // An op and each value that it handles are a step each.
  size_t max_objects = 250'000;        // Executors, memories, connections and components.
  size_t max_live_bytes = kMaxSimulatorBytes;
  Timeline* timeline = nullptr;
  std::function<void(SimTime now, uint64_t ops)> progress;
};

// Each list is in the order of creation, and the first executor is the host.
struct Report {
  template <typename Stats>
  struct Row {
    std::string name;
    std::string type;
    Stats stats;
    std::optional<uint64_t> limit_bits;  // A memory's capacity, or a connection's bits a cycle.
    uint32_t word_bits = 0;              // Of a memory.
  };

  SimTime cycles = 0;
  uint64_t ops = 0;
  std::vector<Row<Executor::Stats>> executors;
  std::vector<Row<Memory::Stats>> memories;
  std::vector<Row<Connection::Stats>> connections;
};

absl::StatusOr<Report> RunProgram(const Program& program, const RunOptions& options = {});

}  // namespace accelstat::equeue
