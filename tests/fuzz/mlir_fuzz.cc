// Whatever the parser accepts must run to a report that adds up, or to an error.
#include <cstdlib>

#include "firmware-sim/equeue/run.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace accelstat::equeue;
  const auto program = ParseProgram({reinterpret_cast<const char*>(data), size}, "fuzz.mlir");
  if (!program.ok()) return 0;
  const auto report =
      RunProgram(*program, {.max_steps = 20'000, .max_objects = 100, .max_live_bytes = 1 << 20});
  if (!report.ok()) return 0;
  for (const auto& row : report->executors) {
    if (row.stats.busy + row.stats.stalled > report->cycles) std::abort();
  }
  for (const auto& row : report->memories) {
    if (row.limit_bits && row.stats.peak_bits > *row.limit_bits) std::abort();
  }
  for (const auto& row : report->connections) {
    if (row.stats.read_bits > row.stats.written_bits) std::abort();
  }
  return 0;
}
