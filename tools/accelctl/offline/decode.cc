#include <fmt/chrono.h>

#include "driver/sources/replay/record_text.h"
#include "proto/formats/json.h"
#include "tools/accelctl/command.h"

namespace accelstat {

namespace {

// `extra` is further members, each with its comma.
void AppendBufferJson(const DumpBuffer& buffer, const BufferHeader& header, std::string_view extra,
                      std::string& out) {
  out += fmt::format("{{\"offset\":{},{}", buffer.offset, extra);
  if (!header.ok()) {
    out +=
        fmt::format("\"rejected\":{}}}\n", JsonString(DescribeFault(header, buffer.bytes.size())));
    return;
  }
  out += fmt::format("\"version\":{},\"records\":[", header.version);
  for (uint32_t i = 0; i < header.num_records; ++i) {
    const uint32_t at = header.header_bytes + i * header.record_bytes;
    const Record record = ReadRecord(&buffer.bytes[at], header.record_bytes);
    out += fmt::format("{}{{\"offset\":{},\"type\":{},", i > 0 ? "," : "", buffer.offset + at,
                       static_cast<uint32_t>(record.type));
    switch (record.type) {
      case RecordType::kTpuUsage:
        out += fmt::format(R"("uid":{},"khz":{},"duration_us":{},"cluster":{}}})",
                           static_cast<int32_t>(record.key), record.low(), record.high(),
                           record.cluster);
        break;
      case RecordType::kActivity:
        out += fmt::format(R"("component":{},"percent":{}}})", record.key,
                           static_cast<int32_t>(record.low()));
        break;
      case RecordType::kThread:
        out += fmt::format(R"("thread":{},"stack_bytes":{}}})", record.key, record.low());
        break;
      case RecordType::kFrequency:
        out += fmt::format(R"("khz":{}}})", record.key);
        break;
      default:
        out += fmt::format(R"("id":{},"value":{},"cluster":{}}})", record.key, record.value,
                           record.cluster);
    }
  }
  out += "]}\n";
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
std::string ChunkJson(const RecordingChunk& chunk) {
  if (chunk.type == ChunkType::kStart) {
    return fmt::format(R"({{"event":"start","chip":{},"metrics_version":{},"wall_start_ns":{}}})",
                       JsonString(chunk.info.chip->name), chunk.info.metrics_version,
                       chunk.info.wall_start_ns);
  }
  if (chunk.type == ChunkType::kCounts) {
    return fmt::format(R"({{"event":"counts","counts":{}}})", ToJson(chunk.counts));
  }
  if (chunk.type == ChunkType::kReport) {
    return fmt::format(R"({{"event":"report","time_ns":{},"report":{}}})", chunk.time_ns,
                       ToJson(chunk.report));
  }
  return fmt::format(R"({{"event":"{}","time_ns":{}}})",
                     chunk.type == ChunkType::kReset ? "reset" : "end", chunk.time_ns);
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
    const auto show = [&](const DumpBuffer& buffer, std::string_view extra = {}) {
      const BufferHeader header = ReadBufferHeader(buffer.bytes);
      empty = false;
      text.clear();
      if (globals.json) {
        AppendBufferJson(buffer, header, extra, text);
      } else {
        AppendBufferText(buffer, text);
      }
      fmt::print("{}", text);
      if (header.ok()) return;
      status = kExitFailed;
      fmt::print(stderr, "accelctl: {}\n", DescribeRejection(args->file, buffer, header));
    };
    const auto show_chunk = [&](const RecordingChunk& chunk) {
      empty = false;
      if (!globals.json) fmt::print("{}", ChunkComment(chunk));
      if (chunk.type == ChunkType::kTotals) {
        show({chunk.payload, chunk.offset}, R"("starting_totals":true,)");
      } else if (chunk.type == ChunkType::kBuffer) {
        show({chunk.payload, chunk.offset}, fmt::format(R"("time_ns":{},)", chunk.time_ns));
      } else if (globals.json) {
        fmt::print("{}\n", ChunkJson(chunk));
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
