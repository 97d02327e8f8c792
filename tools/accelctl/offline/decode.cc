#include "proto/dump/dump_form.h"
#include "proto/dump/record_text.h"
#include "proto/json.h"
#include "tools/accelctl/command.h"

namespace accelstat {

namespace {

void AppendBufferJson(const DumpBuffer& buffer, const BufferHeader& header, std::string& out) {
  out += fmt::format("{{\"offset\":{},", buffer.offset);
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

}  // namespace

Run DeclareDecode(Options& options) {
  struct Args {
    std::string file;
    DumpForm form = DumpForm::kDetect;
  };
  const auto args = std::make_shared<Args>();
  options.Text("file", "FILE", args->file, "A dump, binary or hex; - is standard input");
  options.Require("file");
  options.Parsed("--form", "pages|packed", args->form, ParseDumpForm, "Default: detected");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    std::string text;
    int status = 0;
    ACCEL_TRY(ReadDumpFile(args->file, args->form, [&](const DumpBuffer& buffer) {
      const BufferHeader header = ReadBufferHeader(buffer.bytes);
      text.clear();
      globals.json ? AppendBufferJson(buffer, header, text) : AppendBufferText(buffer, text);
      fmt::print("{}", text);
      if (header.ok()) return;
      status = kExitFailed;
      fmt::print(stderr, "accelctl: {}\n", DescribeRejection(args->file, buffer, header));
    }));
    if (text.empty()) return Invalid("{}: holds no usage buffer", Printable(args->file));
    return status;
  };
}

}  // namespace accelstat
