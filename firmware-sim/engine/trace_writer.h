#pragma once

#include <memory>
#include <string>

#include "firmware-sim/engine/timeline.h"
#include "proto/base/file.h"
#include "proto/formats/json.h"

namespace accelstat {

// Streams a timeline as Trace Event JSON, for Perfetto and chrome://tracing.
class TraceWriter final : public Timeline {
 public:
  // Viewers count in microseconds, so a cycle is shown as one.
  enum class TimeUnit : uint8_t { kCycles, kNanoseconds };

  static absl::StatusOr<std::unique_ptr<TraceWriter>> Create(const std::string& path,
                                                             std::string_view title, TimeUnit unit);
  ~TraceWriter() override;

  uint32_t AddTrack(std::string_view name) override;
  void Span(uint32_t track, std::string_view name, bool stall, SimTime begin, SimTime end) override;
  void DetailedSpan(uint32_t track, std::string_view name, SimTime begin, SimTime end,
                    const SpanDetails& details) override;
  void Level(std::string_view name, SimTime when, uint64_t value) override;
  absl::Status Close();

 private:
  struct Events;

  TraceWriter(FileWriter file, TimeUnit unit);
  JsonValue Microseconds(SimTime time) const;
  // Sets the span's track and times, and returns it.
  JsonValue& Place(JsonValue& span, uint32_t track, SimTime begin, SimTime end) const;
  void Write(const JsonValue& event);

  FileWriter file_;
  TimeUnit unit_;
  std::unique_ptr<Events> events_;
  uint32_t tracks_ = 0;
};

}  // namespace accelstat
