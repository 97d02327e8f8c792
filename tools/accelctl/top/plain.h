// One frame, for a pipe or a script.
#pragma once

#include "tools/accelctl/top/layout.h"

namespace accelstat::top {

std::string FrameText(const Sample& sample, const View& view);
std::string FrameJson(const Sample& sample, Order order);

}  // namespace accelstat::top
