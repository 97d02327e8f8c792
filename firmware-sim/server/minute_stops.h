#pragma once

#include <optional>

#include "firmware-sim/device/model.h"

namespace accelstat {

// Holds time at the end of each minute in which something happened, until a driver has taken a
// report. So no report spans two minutes, and a driver can book usage by simulated time.
class MinuteStops {
 public:
  // Time 0 is `offset` into a minute. Without one, time never stops.
  MinuteStops(Engine& engine, std::optional<SimTime> offset) : engine_(engine), offset_(offset) {}

  // The time not to pass: the last nanosecond of a minute.
  SimTime Next() const {
    const SimTime from = unreported() ? engine_.now() : engine_.NextEvent();
    if (!offset_ || from == kForever) return kForever;
    return from + (model::kMinute - 1 - (from + *offset_) % model::kMinute);
  }
  bool waiting() const { return unreported() && engine_.now() == Next(); }

  // True once for each wait.
  bool TakeNewWait() { return waiting() && !std::exchange(told_, true); }
  void NoteReport() {
    reported_events_ = engine_.events();
    told_ = false;
  }

 private:
  bool unreported() const { return engine_.events() != reported_events_; }

  Engine& engine_;
  const std::optional<SimTime> offset_;
  uint64_t reported_events_ = 0;
  bool told_ = false;
};

}  // namespace accelstat
