// The networks that need no file.
#pragma once

#include <string>
#include <string_view>

#include "firmware-sim/workload/network.h"

namespace accelstat {

// Names of built-in things are compared in this form: lower case, without '-' and '_'.
std::string BuiltinKey(std::string_view name);

bool IsBuiltinNetwork(std::string_view name);

// Never opens a file. An unknown name gets a suggestion.
absl::StatusOr<Network> BuiltinNetwork(std::string_view name);

}  // namespace accelstat
