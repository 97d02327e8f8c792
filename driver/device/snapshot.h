// A device's state as protocol messages.
#pragma once

#include "accel/v1/accel.pb.h"
#include "driver/device/device.h"

namespace accelstat {

void DescribeDevice(const Device& device, accel::v1::Device& out);

// Everything but the health, the uids and the jobs. Energy is listed if the device is `metered`, or
// has been.
void FillTotals(const Ledger& ledger, bool metered, accel::v1::Snapshot& out);
// Everything but the health, as an admin sees it.
accel::v1::Snapshot WholeSnapshot(const Ledger& ledger, bool metered = false);
// Both list energy if `out` has some.
void AppendUids(const UidRows& rows, size_t begin, size_t end, accel::v1::Snapshot& out);
void AppendJobs(std::span<const Usage> jobs, accel::v1::Snapshot& out);

accel::v1::ProcessList ListProcesses(const Device& device, const Viewer& viewer);

}  // namespace accelstat
