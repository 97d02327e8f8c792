// The kinds of source that acceld can be started with.
#pragma once

#include <string>
#include <string_view>

#include "proto/base/status.h"

namespace accelstat {

class Devices;
struct Config;

// Adds devices, or tells the lookout what to look for. It runs before the daemon serves, so it may
// read files and take time.
using OpenSources = absl::Status (*)(const Config&, Devices&);

absl::Status OpenFirmware(const Config& config, Devices& devices);
absl::Status OpenGpus(const Config& config, Devices& devices);
absl::Status OpenReplay(const Config& config, Devices& devices);

// By the names that --source takes.
absl::StatusOr<OpenSources> FindSourceKind(std::string_view name);
std::string SourceKindNames();  // With | between them.

}  // namespace accelstat
