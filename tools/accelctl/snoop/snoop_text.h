// What `accelctl snoop` prints. Each result ends in a newline.
#pragma once

#include <string>
#include <vector>

#include "tools/accelctl/snoop/snooper.h"

namespace accelstat {

std::string HistogramsText(const std::vector<Latencies>& all);
std::string HistogramsJson(const std::vector<Latencies>& all, uint64_t duration_ns,
                           uint64_t dropped);

// Times are counted from `start_ns`.
std::string EventText(const snoop_event& event, uint64_t start_ns);
std::string EventJson(const snoop_event& event, uint64_t start_ns);

}  // namespace accelstat
