#pragma once

#include <span>

#include "tools/accelctl/top/layout.h"

namespace accelstat::top {

// The headings, and a line for each process.
std::vector<Line> ProcessLines(std::span<const ProcessRow* const> rows, bool with_device, int width,
                               Style style, const NameOfUid& name);

}  // namespace accelstat::top
