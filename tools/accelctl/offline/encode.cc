#include "driver/sources/replay/record_text.h"
#include "proto/base/file.h"
#include "proto/base/spool.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareEncode(Options& options) {
  struct Args {
    std::string file;
    std::string output = "-";
    DumpForm form = DumpForm::kPages;
  };
  const auto args = std::make_shared<Args>();
  options.Text("file", "FILE", args->file, "Text as decode prints it; - is standard input");
  options.Text("-o,--output", "FILE", args->output, "Default: standard output");
  options.Parsed("--form", "pages|packed", args->form, ParseDumpForm, "Default: pages");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    if (args->output == "-" && (globals.json || isatty(STDOUT_FILENO) != 0)) {
      return WrongUsage("encode writes binary; give --output FILE, or redirect it without --json");
    }
    // Encode everything first, so that a typing error leaves the old output file intact.
    constexpr size_t kMaxBytes = size_t{1} << 30;
    Spool packed;  // Each buffer follows its size.
    size_t buffers = 0;
    absl::Status kept;
    ACCEL_TRY(EncodeTextFile(args->file, [&](Bytes buffer) {
      if (!kept.ok()) return;
      const auto size = static_cast<uint16_t>(buffer.size());
      kept.Update(packed.Append(RawBytesOf(size)));
      kept.Update(packed.Append(AsText(buffer)));
      if (packed.size() - ++buffers * sizeof size <= kMaxBytes) return;
      kept = Invalid("{}: makes over 1 GiB of buffers; split it", Printable(args->file));
    }));
    ACCEL_TRY(kept);
    if (buffers == 0) return Invalid("{}: holds no record", Printable(args->file));
    ACCEL_TRY(packed.Read(packed.size() - 1, 1).status());  // Surfaces write errors now.
    ACCEL_ASSIGN(FileWriter writer, FileWriter::Create(args->output));
    for (size_t at = 0; at < packed.size();) {
      ACCEL_ASSIGN(const std::string prefix, packed.Read(at, sizeof(uint16_t)));
      const auto size = Load<uint16_t>(prefix.data());
      ACCEL_ASSIGN(std::string buffer, packed.Read(at + sizeof size, size));
      at += sizeof size + size;
      const auto good = [&buffer] { return ReadBufferHeader(AsBytes(buffer)).ok(); };
      const bool was_good = good();
      if (args->form == DumpForm::kPages) buffer.resize(kUsageBufferBytes);
      if (good() != was_good) Warn("padding has made a cut-short buffer valid; use --form packed");
      writer.Write(buffer);
    }
    ACCEL_TRY(writer.Close());
    if (globals.json) PrintJson({{"buffers", buffers}});
    return 0;
  };
}

}  // namespace accelstat
