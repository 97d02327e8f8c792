#pragma once

#include <string>

#include "accel/v1/accel.pb.h"

namespace accelstat {

uint64_t TotalUs(const accel::v1::UidUsage& usage);

// Its model, and its id if it has one.
std::string ModelAndId(const accel::v1::Device& device, std::string_view between);
// Its time is unknown, and must not be shown as 0.
inline bool LacksTime(const accel::v1::Device& device) {
  return device.is_hardware_like() && device.bases().time() == accel::v1::Bases::UNKNOWN;
}

std::string BasisText(accel::v1::Bases::Basis basis);
// "time measured, energy estimated", without what is unknown.
std::string BasesText(const accel::v1::Bases& bases);

// Tables of the time per uid, job and engine, and of the metrics, for people.
std::string SnapshotText(const accel::v1::Snapshot& snapshot);

}  // namespace accelstat
