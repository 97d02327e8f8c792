#include "driver/usage/replay.h"

#include "driver/snapshot.h"
#include "proto/dump/dump_form.h"
#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareReplay(Options& options) {
  struct Args {
    std::vector<std::string> files;
    const Chip* chip = &Janeiro();
    DumpForm form = DumpForm::kDetect;
  };
  const auto args = std::make_shared<Args>();
  options.Texts("files", "FILE", args->files, "Dumps, binary or hex; - is standard input");
  options.Require("files");
  options.Parsed("--chip", "janeiro|rio", args->chip, FindChip, "Default: janeiro");
  options.Parsed("--form", "pages|packed", args->form, ParseDumpForm, "Default: detected");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    constexpr uint64_t kMaxProblemsShown = 1000;
    UsageStats stats(*args->chip);
    uint64_t problems = 0;
    const auto report = [&problems](std::string_view problem) {
      if (++problems <= kMaxProblemsShown) fmt::print(stderr, "accelctl: {}\n", problem);
    };
    for (const std::string& path : args->files) {
      const auto result = ReplayFile(path, args->form, stats, report);
      if (!result.ok()) report(Message(result.status()));
    }
    if (problems > kMaxProblemsShown) {
      Warn(fmt::format("{} more were rejected; 'accelctl decode' lists them all",
                       problems - kMaxProblemsShown));
    }
    for (const std::string& warning : ReplayWarnings(stats)) Warn(warning);
    if (problems > 0 && !stats.saw_buffers()) return kExitFailed;
    if (globals.json) {
      PrintJson(WholeSnapshot(stats));
    } else {
      for (const Attribute& file : UsageAttributes(stats)) {
        fmt::print("==> {} <==\n{}", file.path.substr(kUsageFolder.size()), file.show());
      }
    }
    return problems > 0 ? kExitFailed : 0;
  };
}

}  // namespace accelstat
