// A state's history, read with no daemon.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

using OnHistoryPage = std::function<void(const accel::v1::History&, bool last)>;

// `path` is a stopped daemon's folder, or a backup. Nothing in it is changed. If it is damaged, the
// pages have what could be read, and the result is DataLoss.
absl::Status QuerySavedHistory(const std::string& path, std::optional<uint32_t> device,
                               const accel::v1::HistoryRequest& request,
                               const OnHistoryPage& on_page);

}  // namespace accelstat
