// The keys of a [[tenant]] that the daemon serves: its job, and usage that is stated.
#pragma once

#include "firmware-sim/workload/scenario.h"
#include "firmware-sim/workload/toml_table.h"

namespace accelstat {

// Returns the job, or empty. Its labels go to `kept`.
std::string ReadTenantJob(TomlTable& table, accel::v1::KeptScenario& kept);

// Adds a use for each of the tenant's arrivals.
void ReadStatedTenant(TomlTable& table, int32_t uid, Scenario& scenario);

}  // namespace accelstat
