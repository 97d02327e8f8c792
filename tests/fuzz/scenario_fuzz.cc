// Whatever the scenario reader accepts must keep the promises of scenario.h. No file is opened.
#include <cstdlib>

#include "firmware-sim/workload/network_pool.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace accelstat;
  NetworkPool builtin_only(std::nullopt);
  const auto scenario =
      ParseScenarioWith({reinterpret_cast<const char*>(data), size}, "fuzz.toml", builtin_only);
  if (!scenario.ok()) return 0;
  for (const Tenant& tenant : scenario->tenants) {
    if (!tenant.network || tenant.every_ns < 1'000) std::abort();
    if (tenant.burst == 0 || tenant.burst > kMaxBurst || tenant.uids == 0) std::abort();
    if (tenant.uid == INT32_MIN || int64_t{tenant.uid} + tenant.uids - 1 > INT32_MAX) std::abort();
  }
  return 0;
}
