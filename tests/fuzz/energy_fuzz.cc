// Whatever the reader of energy tables accepts must give a finite energy at any SRAM size.
#include <cmath>
#include <cstdlib>

#include "firmware-sim/model/array_config.h"
#include "firmware-sim/model/energy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace accelstat;
  const auto table = ParseEnergyTable({reinterpret_cast<const char*>(data), size}, "fuzz");
  if (!table.ok()) return 0;
  const ArrayShape array{1, 1, Dataflow::kWeightStationary, Srams{{1, kMaxSramKb, 100}}};
  const double pj = Energy({.cycles = 2, .macs = 1, .sram = {1, 1, 1}}, array, *table).pj();
  if (!std::isfinite(pj) || pj < 0) std::abort();
  return 0;
}
