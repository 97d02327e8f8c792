#include "driver/sources/replay/replay.h"

#include "driver/device/snapshot.h"
#include "driver/files/attributes.h"
#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareReplay(Options& options) {
  struct Args {
    std::vector<std::string> files;
    const Chip* chip = nullptr;
    DumpForm form = DumpForm::kDetect;
  };
  const auto args = std::make_shared<Args>();
  options.Texts("files", "FILE", args->files,
                "Recordings, or dumps in binary or hex; - is standard input");
  options.Parsed("--chip", ChipChoices(), args->chip, LoadChip,
                 "Default: a recording's own, or janeiro");
  options.Parsed("--form", "pages|packed", args->form, ParseDumpForm, "Default: detected");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    constexpr uint64_t kMaxProblemsShown = 1000;
    Ledger ledger(args->chip != nullptr ? *args->chip : Janeiro());
    uint64_t problems = 0;
    const auto report = [&problems](std::string_view problem) {
      if (++problems <= kMaxProblemsShown) fmt::print(stderr, "accelctl: {}\n", problem);
    };
    Replayer replayer(ledger, {.form = args->form,
                               .chip_given = args->chip != nullptr,
                               .rejected = report,
                               .warn = Warn});
    bool failed = false;
    for (const std::string& path : args->files) {
      const absl::Status status = replayer.AddFile(path);
      if (status.ok()) continue;
      failed = true;
      fmt::print(stderr, "accelctl: {}\n", Message(status));
    }
    failed = failed || problems > 0;
    if (problems > kMaxProblemsShown) {
      Warn(fmt::format("{} more were rejected; 'accelctl decode' lists them all",
                       problems - kMaxProblemsShown));
    }
    for (const std::string& warning : ReplayWarnings(ledger)) Warn(warning);
    if (failed && ledger.empty()) return kExitFailed;
    if (globals.json) {
      PrintJson(WholeSnapshot(ledger));
    } else {
      for (const Attribute& file : UsageAttributes(ledger)) {
        fmt::print("==> {} <==\n{}", file.path.substr(kUsageFolder.size()), file.show());
      }
    }
    return failed ? kExitFailed : 0;
  };
}

}  // namespace accelstat
