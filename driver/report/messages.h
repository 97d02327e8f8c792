// Between the driver's types and their messages, which the socket, the state and recordings share.
#pragma once

#include "accel/v1/accel.pb.h"
#include "driver/report/device_info.h"

namespace accelstat {

// Without `with_energy`, the energy is absent.
void FillJob(const AccountShare& share, bool with_energy, accel::v1::JobUsage& out);
AccountShare ShareOf(const accel::v1::JobUsage& message);

void FillEngine(const EngineTime& engine, accel::v1::EngineUsage& out);
EngineTime EngineOf(const accel::v1::EngineUsage& message);

void FillBases(const Bases& bases, accel::v1::Bases& out);
void FillRegion(const RegionUse& region, accel::v1::MemoryRegion& out);

// The state must be able to go on from a report, and a recording to show it.
enum class SavedFor : uint8_t { kState, kRecording };
accel::v1::SavedReport SaveReport(const Report& report, SavedFor purpose);
// Adds what was saved to `report`.
void RestoreReport(const accel::v1::SavedReport& saved, Report& report);

accel::v1::SavedDevice SaveInfo(const DeviceInfo& info);
DeviceInfo RestoreInfo(const accel::v1::SavedDevice& saved, const Chip& chip);

}  // namespace accelstat
