// Between the driver's types and their messages, which the socket, the state and recordings share.
#pragma once

#include "accel/v1/accel.pb.h"
#include "driver/report/device_info.h"

namespace accelstat {

// Without `with_energy`, the energy is absent.
void FillUsage(const Usage& usage, bool with_energy, accel::v1::JobUsage& out);
// For the state and recordings, which also say whether the job's name is private.
accel::v1::JobUsage SaveUsage(const Usage& usage);
Usage RestoreUsage(const accel::v1::JobUsage& saved);

// Releases before this flag did not note who had named a unit, so all of theirs are private.
inline bool MayBePrivate(std::string_view job) { return job.starts_with("unit:"); }

void FillEngine(const EngineTime& engine, accel::v1::EngineUsage& out);
EngineTime EngineOf(const accel::v1::EngineUsage& message);

void FillBases(const Bases& bases, accel::v1::Bases& out);
void FillRegion(const RegionUse& region, accel::v1::MemoryRegion& out);

// The state must be able to go on from a report, and a recording to show it.
enum class SavedFor : uint8_t { kState, kRecording };
accel::v1::SavedReport SaveReport(const Report& report, SavedFor purpose);
// Adds what was saved to `report`. The caller must then call AddJoblessTime.
void RestoreReport(const accel::v1::SavedReport& saved, Report& report);

accel::v1::SavedDevice SaveInfo(const DeviceInfo& info);
DeviceInfo RestoreInfo(const accel::v1::SavedDevice& saved, const Chip& chip);

}  // namespace accelstat
