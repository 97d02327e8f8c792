#pragma once

#include "tools/accelctl/history/query.h"

namespace accelstat {

// One HTML page that loads nothing else and runs no script. Its lines are the rows of `request`.
absl::Status WriteInvoicePage(HistoryQuery& query, const accel::v1::HistoryRequest& request,
                              const std::string& path);

}  // namespace accelstat
