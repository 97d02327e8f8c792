#pragma once

#include "tools/accelctl/top/layout.h"
#include "tools/accelctl/top/sampler.h"

namespace accelstat::top {

// Whether standard input and output are a terminal that can move its cursor.
bool HasScreen();

// Draws until the user quits, a signal comes or the terminal goes. Returns the exit status.
absl::StatusOr<int> RunScreen(const Sampler& sampler, View view);

}  // namespace accelstat::top
