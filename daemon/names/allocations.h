// The devices that a scheduler has given to jobs, as `accelctl label` names them and the state
// keeps them.
#pragma once

#include <set>

#include "daemon/store/device_tables.h"

namespace accelstat {

absl::Status CheckLabelRequest(const accel::v1::LabelRequest& request);
// It goes on past a name that it cannot use, so that the other devices are not free.
absl::Status AddSlotsNamed(const DeviceRecords& records,
                           const accel::v1::LabelRequest::Devices& devices,
                           std::set<uint32_t>& slots);

// From that moment on the job holds the record's device, or does not. Returns whether that is news.
bool SetAllocated(const Account& job, bool allocated, int64_t unix_us,
                  accel::state::Device& record);
std::vector<Allocation> RestoreAllocations(const accel::state::Device& record);
void SaveAllocations(const std::vector<Allocation>& allocations, accel::state::Device& record);

}  // namespace accelstat
