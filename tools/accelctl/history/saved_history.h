// A state's history, read with no daemon.
#pragma once

#include <optional>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

struct SavedAnswer {
  accel::v1::History history;
  std::string damage;  // If there is some, the history is what could be read.
};

// `path` is a stopped daemon's folder, or a backup. Nothing in it is changed.
absl::StatusOr<SavedAnswer> QuerySavedHistory(const std::string& path,
                                              std::optional<uint32_t> device,
                                              accel::v1::HistoryRequest request);

}  // namespace accelstat
