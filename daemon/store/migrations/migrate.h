// Reads versions 1 and 2 of the state, which docs/reference/state-format.md describes.
#pragma once

#include <map>

#include "daemon/store/sql.h"
#include "driver/report/report.h"

namespace accelstat {

// Writes all that can be read of `from` to an empty state of the present version, within a
// transaction. The result says whether nothing was damaged.
absl::StatusOr<bool> Migrate(Sql& from, Sql& to);

// Version 2 kept a source's state as numbers by name.
using Baselines = std::map<std::string, uint64_t>;
SourceState StateOfBaselines(const Baselines& baselines, std::string_view source);

// In an empty database, on the same pages as those versions had them.
absl::Status CreateVersion2Tables(Sql& sql);
// Those versions gave a new database the log's name, on its way into place.
bool IsVersion2Successor(const std::string& log);

}  // namespace accelstat
