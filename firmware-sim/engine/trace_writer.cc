#include "firmware-sim/engine/trace_writer.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace accelstat {
namespace {

struct DetailJson {
  JsonValue operator()(uint64_t count) const { return count; }
  JsonValue operator()(double share) const { return std::round(share * 100) / 100; }
  JsonValue operator()(const std::string& text) const { return text; }
};

JsonValue NameEvent(const char* kind, uint32_t track, std::string_view name) {
  return {{"name", kind}, {"ph", "M"}, {"pid", 1}, {"tid", track}, {"args", {{"name", name}}}};
}

}  // namespace

// A trace can have millions of events, so one of each kind is kept and filled in again. That saves
// allocating its members each time.
struct TraceWriter::Events {
  JsonValue work = {{"name", ""}, {"cat", "work"}, {"ph", "X"}, {"pid", 1}};
  JsonValue detailed_work = work;
  // One name for all stalls gives them one colour.
  JsonValue stall = {
      {"name", "stall"}, {"cat", "stall"}, {"cname", "terrible"}, {"ph", "X"}, {"pid", 1}};
  JsonValue level = {{"name", ""}, {"ph", "C"}, {"pid", 1}};
};

absl::StatusOr<std::unique_ptr<TraceWriter>> TraceWriter::Create(const std::string& path,
                                                                 std::string_view title,
                                                                 TimeUnit unit) {
  ACCEL_ASSIGN(FileWriter file, FileWriter::Create(path));
  file.Write("[" + JsonText(NameEvent("process_name", 0, title)));
  return std::unique_ptr<TraceWriter>(new TraceWriter(std::move(file), unit));
}

TraceWriter::TraceWriter(FileWriter file, TimeUnit unit)
    : file_(std::move(file)), unit_(unit), events_(std::make_unique<Events>()) {}
TraceWriter::~TraceWriter() = default;

JsonValue TraceWriter::Microseconds(SimTime time) const {
  if (unit_ == TimeUnit::kCycles) return time;
  return static_cast<double>(time) / 1000;
}

void TraceWriter::Write(const JsonValue& event) {
  file_.Write(",\n");
  file_.Write(JsonText(event));
}

uint32_t TraceWriter::AddTrack(std::string_view name) {
  Write(NameEvent("thread_name", ++tracks_, name));
  return tracks_;
}

JsonValue& TraceWriter::Place(JsonValue& span, uint32_t track, SimTime begin, SimTime end) const {
  span["tid"] = track;
  span["ts"] = Microseconds(begin);
  span["dur"] = Microseconds(end - begin);
  return span;
}

void TraceWriter::Span(uint32_t track, std::string_view name, bool stall, SimTime begin,
                       SimTime end) {
  JsonValue& span = Place(stall ? events_->stall : events_->work, track, begin, end);
  (stall ? span["args"]["cause"] : span["name"]) = name;
  Write(span);
}

void TraceWriter::DetailedSpan(uint32_t track, std::string_view name, SimTime begin, SimTime end,
                               const SpanDetails& details) {
  if (details.empty()) return Span(track, name, false, begin, end);
  JsonValue& span = Place(events_->detailed_work, track, begin, end);
  span["name"] = name;
  JsonValue& args = span["args"];
  args.clear();
  for (const auto& [key, value] : details) args[std::string(key)] = std::visit(DetailJson(), value);
  Write(span);
}

void TraceWriter::Level(std::string_view name, SimTime when, uint64_t value) {
  JsonValue& level = events_->level;
  level["name"] = name;
  level["ts"] = Microseconds(when);
  level["args"]["value"] = value;
  Write(level);
}

absl::Status TraceWriter::Close() {
  file_.Write("\n]\n");
  return file_.Close();
}

}  // namespace accelstat
