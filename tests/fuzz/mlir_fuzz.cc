// Whatever the parser accepts must run to a report that adds up, or to an error. It must print as
// text that parses back the same, and so must each stage that it can be lowered to.
#include <cstdlib>

#include "firmware-sim/equeue/lowering/lowering.h"

namespace accelstat::equeue {
namespace {

void CheckRun(const Program& program) {
  const auto report =
      RunProgram(program, {.max_steps = 20'000, .max_objects = 100, .max_live_bytes = 1 << 20});
  if (!report.ok()) return;
  for (const auto& row : report->executors) {
    if (row.stats.busy > report->cycles || row.stats.stalled > report->cycles - row.stats.busy) {
      std::abort();
    }
  }
  for (const auto& row : report->memories) {
    if (row.limit_bits && row.stats.peak_bits > *row.limit_bits) std::abort();
  }
  for (const auto& row : report->connections) {
    if (row.stats.read_bits > row.stats.written_bits) std::abort();
  }
}

void CheckPrinted(const Module& module) {
  const std::string text = PrintModule(module);
  if (text.size() > kMaxModuleOps) return;  // Inflated input, which may now pass a limit.
  const auto again = ParseModule(text, "printed.mlir");
  if (!again.ok() || !(*again == module)) std::abort();
  CheckRun(*ParseProgram(text, "printed.mlir"));
}

}  // namespace
}  // namespace accelstat::equeue

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace accelstat::equeue;
  auto module = ParseModule({reinterpret_cast<const char*>(data), size}, "fuzz.mlir");
  if (!module.ok()) return 0;
  CheckPrinted(*module);
  const accelstat::ArrayShape array{2, 3, static_cast<accelstat::Dataflow>(size % 3)};
  for (const Stage stage : kStages) {
    if (!LowerTo(stage, array, *module).ok()) break;
    CheckPrinted(*module);
  }
  return 0;
}
