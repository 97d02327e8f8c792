#include <fmt/chrono.h>

#include "driver/sources/replay/record_text.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

namespace {

JsonValue RecordJson(uint64_t offset, const Record& record) {
  JsonValue::object_t json;
  json.reserve(6);
  json["offset"] = offset;
  json["type"] = static_cast<uint32_t>(record.type);
  switch (record.type) {
    case RecordType::kTpuUsage:
      json["uid"] = static_cast<int32_t>(record.key);
      json["khz"] = record.low();
      json["duration_us"] = record.high();
      json["cluster"] = record.cluster;
      break;
    case RecordType::kActivity:
      json["component"] = record.key;
      json["percent"] = static_cast<int32_t>(record.low());
      break;
    case RecordType::kThread:
      json["thread"] = record.key;
      json["stack_bytes"] = record.low();
      break;
    case RecordType::kFrequency:
      json["khz"] = record.key;
      break;
    default:
      json["id"] = record.key;
      json["value"] = record.value;
      json["cluster"] = record.cluster;
  }
  return json;
}

// `chunk` is the recording's chunk that holds the buffer, or null in a dump.
JsonValue BufferJson(const DumpBuffer& buffer, const BufferHeader& header,
                     const RecordingChunk* chunk) {
  JsonValue json = {{"offset", buffer.offset}};
  if (chunk != nullptr && chunk->type == ChunkType::kTotals) json["starting_totals"] = true;
  if (chunk != nullptr && chunk->type == ChunkType::kBuffer) json["time_ns"] = chunk->time_ns;
  if (!header.ok()) {
    json["rejected"] = DescribeFault(header, buffer.bytes.size());
    return json;
  }
  json["version"] = header.version;
  JsonValue& records = json["records"] = JsonValue::array();
  for (uint32_t i = 0; i < header.num_records; ++i) {
    const uint32_t at = header.header_bytes + i * header.record_bytes;
    records.push_back(
        RecordJson(buffer.offset + at, ReadRecord(&buffer.bytes[at], header.record_bytes)));
  }
  return json;
}

// What a chunk says besides its buffer, as comments, which `encode` skips.
std::string ChunkComment(const RecordingChunk& chunk) {
  constexpr uint64_t kSecond = 1'000'000'000;
  const std::string at =
      fmt::format("# at {}.{:09} s", chunk.time_ns / kSecond, chunk.time_ns % kSecond);
  switch (chunk.type) {
    case ChunkType::kStart: {
      const auto start = static_cast<std::time_t>(chunk.info.wall_start_ns / kSecond);
      return fmt::format("# recording of a {}, metrics version {}, {}\n", chunk.info.chip->name,
                         chunk.info.metrics_version,
                         start == 0 ? "in simulated time"
                                    : fmt::format("started {:%F %T} UTC", fmt::gmtime(start)));
    }
    case ChunkType::kTotals:
      return "# starting totals\n";
    case ChunkType::kCounts:
      return fmt::format("# starting counts: {}\n", Printable(ToJson(chunk.counts)));
    case ChunkType::kBuffer:
      return at + "\n";
    case ChunkType::kReset:
      return at + ": firmware reset\n";
    case ChunkType::kReport:
      return fmt::format("{}: report: {}\n", at, Printable(ToJson(chunk.report)));
    case ChunkType::kMore:
    case ChunkType::kEnd:
      break;
  }
  return at + ": end\n";
}

// The line for a chunk that has no buffer.
JsonValue ChunkJson(const RecordingChunk& chunk) {
  if (chunk.type == ChunkType::kStart) {
    return {{"event", "start"},
            {"chip", chunk.info.chip->name},
            {"metrics_version", chunk.info.metrics_version},
            {"wall_start_ns", chunk.info.wall_start_ns}};
  }
  if (chunk.type == ChunkType::kCounts)
    return {{"event", "counts"}, {"counts", MessageJson(chunk.counts)}};
  if (chunk.type == ChunkType::kReport) {
    return {{"event", "report"}, {"time_ns", chunk.time_ns}, {"report", MessageJson(chunk.report)}};
  }
  return {{"event", chunk.type == ChunkType::kReset ? "reset" : "end"}, {"time_ns", chunk.time_ns}};
}

}  // namespace

Run DeclareDecode(Options& options) {
  struct Args {
    std::string file;
    DumpForm form = DumpForm::kDetect;
  };
  const auto args = std::make_shared<Args>();
  options.Text("file", "FILE", args->file,
               "A recording, or a dump in binary or hex; - is standard input");
  options.Parsed("--form", "pages|packed", args->form, ParseDumpForm, "Default: detected");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    std::string text;
    int status = 0;
    bool empty = true;
    const auto show = [&](const DumpBuffer& buffer, const RecordingChunk* chunk = nullptr) {
      const BufferHeader header = ReadBufferHeader(buffer.bytes);
      empty = false;
      if (globals.json) {
        PrintJson(BufferJson(buffer, header, chunk));
      } else {
        text.clear();
        AppendBufferText(buffer, text);
        fmt::print("{}", text);
      }
      if (header.ok()) return;
      status = kExitFailed;
      fmt::print(stderr, "accelctl: {}\n", DescribeRejection(args->file, buffer, header));
    };
    const auto show_chunk = [&](const RecordingChunk& chunk) {
      empty = false;
      if (!globals.json) fmt::print("{}", ChunkComment(chunk));
      if (chunk.type == ChunkType::kTotals || chunk.type == ChunkType::kBuffer) {
        show({chunk.payload, chunk.offset}, &chunk);
      } else if (globals.json) {
        PrintJson(ChunkJson(chunk));
      }
      return absl::OkStatus();
    };
    const auto warn = [&](const std::string& message) {
      empty = false;
      Warn(fmt::format("{}: {}", Printable(args->file), message));
    };
    ACCEL_TRY(ReadDumpFile(args->file, args->form, show, {show_chunk, warn}));
    if (empty) return Invalid("{}: holds no usage buffer", Printable(args->file));
    return status;
  };
}

}  // namespace accelstat
