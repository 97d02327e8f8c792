#include "firmware-sim/engine/trace_writer.h"

#include "proto/base/text.h"
#include "proto/formats/json.h"

namespace accelstat {
namespace {

struct DetailJson {
  std::string operator()(uint64_t count) const { return std::to_string(count); }
  std::string operator()(double share) const { return fmt::format("{:.2f}", share); }
  std::string operator()(const std::string& text) const { return JsonString(text); }
};

}  // namespace

absl::StatusOr<std::unique_ptr<TraceWriter>> TraceWriter::Create(const std::string& path,
                                                                 std::string_view title,
                                                                 TimeUnit unit) {
  ACCEL_ASSIGN(FileWriter file, FileWriter::Create(path));
  file.Write(
      fmt::format(R"([{{"name":"process_name","ph":"M","pid":1,"tid":0,"args":{{"name":{}}}}})",
                  JsonString(title)));
  return std::unique_ptr<TraceWriter>(new TraceWriter(std::move(file), unit));
}

std::string TraceWriter::Microseconds(SimTime time) const {
  if (unit_ == TimeUnit::kCycles) return std::to_string(time);
  return fmt::format("{}.{:03}", time / 1000, time % 1000);
}

uint32_t TraceWriter::AddTrack(std::string_view name) {
  file_.Write(",\n");
  file_.Write(
      fmt::format(R"({{"name":"thread_name","ph":"M","pid":1,"tid":{},"args":{{"name":{}}}}})",
                  ++tracks_, JsonString(name)));
  return tracks_;
}

void TraceWriter::Span(uint32_t track, std::string_view name, bool stall, SimTime begin,
                       SimTime end) {
  if (!stall) return DetailedSpan(track, name, begin, end, {});
  // One name for all stalls gives them one colour.
  WriteSpan(track, R"("name":"stall","cat":"stall","cname":"terrible")", begin, end,
            {{"cause", std::string(name)}});
}

void TraceWriter::DetailedSpan(uint32_t track, std::string_view name, SimTime begin, SimTime end,
                               const SpanDetails& details) {
  WriteSpan(track, fmt::format(R"("name":{},"cat":"work")", JsonString(name)), begin, end, details);
}

void TraceWriter::WriteSpan(uint32_t track, std::string_view kind, SimTime begin, SimTime end,
                            const SpanDetails& details) {
  const std::string args = JoinEach(details, ",", [](const auto& detail) {
    return fmt::format(R"("{}":{})", detail.first, std::visit(DetailJson(), detail.second));
  });
  file_.Write(",\n");
  file_.Write(fmt::format(R"({{{},"ph":"X","pid":1,"tid":{},"ts":{},"dur":{}{}}})", kind, track,
                          Microseconds(begin), Microseconds(end - begin),
                          args.empty() ? "" : R"(,"args":{)" + args + "}"));
}

void TraceWriter::Level(std::string_view name, SimTime when, uint64_t value) {
  file_.Write(",\n");
  file_.Write(fmt::format(R"({{"name":{},"ph":"C","pid":1,"ts":{},"args":{{"value":{}}}}})",
                          JsonString(name), Microseconds(when), value));
}

absl::Status TraceWriter::Close() {
  file_.Write("\n]\n");
  return file_.Close();
}

}  // namespace accelstat
