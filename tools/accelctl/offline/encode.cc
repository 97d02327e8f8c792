#include "proto/base/file.h"
#include "proto/dump/dump_form.h"
#include "proto/dump/record_text.h"
#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareEncode(Options& options) {
  struct Args {
    std::string file;
    std::string output = "-";
    DumpForm form = DumpForm::kPages;
  };
  const auto args = std::make_shared<Args>();
  options.Text("file", "FILE", args->file, "Text as decode prints it; - is standard input");
  options.Require("file");
  options.Text("-o,--output", "FILE", args->output, "Default: standard output");
  options.Parsed("--form", "pages|packed", args->form, ParseDumpForm, "Default: pages");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    if (args->output == "-" && (globals.json || isatty(STDOUT_FILENO) != 0)) {
      return WrongUsage("encode writes binary; give --output FILE, or redirect it without --json");
    }
    // Gathered first, so that a typing error does not cost the output file's old contents.
    constexpr size_t kMaxBytes = size_t{1} << 30;
    std::string packed;
    std::vector<uint16_t> sizes;
    ACCEL_TRY(EncodeTextFile(args->file, [&](Bytes buffer) {
      if (packed.size() > kMaxBytes) return;
      packed.append(buffer.begin(), buffer.end());
      sizes.push_back(static_cast<uint16_t>(buffer.size()));
    }));
    if (packed.size() > kMaxBytes) {
      return Invalid("{}: makes over 1 GiB of buffers; split it", Printable(args->file));
    }
    if (sizes.empty()) return Invalid("{}: holds no record", Printable(args->file));
    ACCEL_ASSIGN(FileWriter writer, FileWriter::Create(args->output));
    size_t at = 0;
    for (const size_t size : sizes) {
      std::string buffer = packed.substr(std::exchange(at, at + size), size);
      const auto good = [&buffer] {
        return ReadBufferHeader({reinterpret_cast<const uint8_t*>(buffer.data()), buffer.size()})
            .ok();
      };
      const bool was_good = good();
      if (args->form == DumpForm::kPages) buffer.resize(kUsageBufferBytes);
      if (good() != was_good) Warn("padding has made a cut-short buffer valid; use --form packed");
      writer.Write(buffer);
    }
    ACCEL_TRY(writer.Close());
    if (globals.json) fmt::print("{{\"buffers\":{}}}\n", sizes.size());
    return 0;
  };
}

}  // namespace accelstat
