#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "firmware-sim/engine/engine.h"

namespace accelstat {

// What a viewer shows for a span when it is selected.
using SpanDetails =
    std::vector<std::pair<std::string_view, std::variant<uint64_t, double, std::string>>>;

// Receives a simulation's events as they happen. A track's spans come in order and do not overlap.
class Timeline {
 public:
  virtual ~Timeline() = default;
  virtual uint32_t AddTrack(std::string_view name) = 0;
  virtual void Span(uint32_t track, std::string_view name, bool stall, SimTime begin,
                    SimTime end) = 0;
  virtual void DetailedSpan(uint32_t track, std::string_view name, SimTime begin, SimTime end,
                            const SpanDetails& /*details*/) {
    Span(track, name, false, begin, end);
  }
  virtual void Level(std::string_view name, SimTime when, uint64_t value) = 0;
};

}  // namespace accelstat
