#include <algorithm>
#include <filesystem>

#include "driver/runtime/program/functions.h"
#include "driver/runtime/program/program_memory.h"
#include "proto/base/file.h"
#include "proto/base/size.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

constexpr size_t kMaxElfFileBytes = 16 << 20;
constexpr size_t kMaxElfsInFolder = 10'000;
constexpr size_t kFunctionsShown = 10;

struct ElfArgs {
  std::vector<std::string> paths;
  uint64_t limit = kProgramMemoryBytes;
  bool symbols = false;
};

struct ElfReport {
  std::string file;
  ProgramMemory memory;
  int64_t headroom = 0;
  std::vector<ProgramFunction> functions;
};

absl::StatusOr<std::vector<std::string>> ElfFilesAt(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error, ignored;
  if (path == "-" || !fs::is_directory(path, ignored)) return std::vector{path};
  std::vector<std::string> files;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    // Opening a pipe would hang. A broken link stays, to be reported.
    if (!Lower(entry->path().string()).ends_with(".elf") || entry->is_directory(ignored) ||
        entry->is_other(ignored)) {
      continue;
    }
    files.push_back(entry->path());
    if (files.size() > kMaxElfsInFolder) {
      return Invalid("{}: more than the limit of {} .elf files", Printable(path), kMaxElfsInFolder);
    }
  }
  if (error) return Invalid("{}: cannot list: {}", Printable(path), error.message());
  if (files.empty()) {
    return Invalid("{}: no .elf files in this folder; its subfolders are not searched",
                   Printable(path));
  }
  std::sort(files.begin(), files.end());
  return files;
}

// A file whose symbols are damaged still gets its row.
absl::Status AddElfReport(const std::string& file, const ElfArgs& args,
                          std::vector<ElfReport>& reports) {
  ACCEL_ASSIGN(const std::string bytes, ReadFile(file, kMaxElfFileBytes));
  const auto memory = MeasureProgram(bytes);
  if (!memory.ok()) return At(Printable(file), memory.status());
  reports.push_back({file, *memory, static_cast<int64_t>(args.limit - memory->program_bytes), {}});
  if (!args.symbols) return absl::OkStatus();
  auto functions = BiggestFunctions(bytes, kFunctionsShown);
  if (!functions.ok()) return At(Printable(file), functions.status());
  reports.back().functions = *std::move(functions);
  return absl::OkStatus();
}

JsonValue FunctionJson(const ProgramFunction& function) {
  return {{"name", function.name}, {"address", function.address}, {"size_bytes", function.bytes}};
}

void PrintElfJson(const std::vector<ElfReport>& reports, const ElfArgs& args) {
  PrintJsonArray(reports, [&args](const ElfReport& report) {
    JsonValue json = {{"file", report.file},
                      {"program_memory_bytes", report.memory.program_bytes},
                      {"limit_bytes", args.limit},
                      {"headroom_bytes", report.headroom},
                      {"data_memory_bytes", report.memory.data_bytes}};
    if (args.symbols) json["symbols"] = JsonArray(report.functions, FunctionJson);
    return json;
  });
  fmt::print("\n");
}

void PrintElfFunctions(const ElfReport& report) {
  if (report.functions.empty()) {
    fmt::print("\n{} names no functions; is it stripped?\n", Printable(report.file));
    return;
  }
  Table table("rrl", {"BYTES", "ADDRESS", "FUNCTION"});
  for (const ProgramFunction& function : report.functions) {
    table.Add(
        {fmt::to_string(function.bytes), fmt::format("{:#06x}", function.address), function.name});
  }
  fmt::print("\nBiggest functions of {}:\n{}", Printable(report.file), table.Text());
}

void PrintElfTable(const std::vector<ElfReport>& reports, const ElfArgs& args) {
  if (reports.empty()) return;
  Table table("rrrrl", {"PROGRAM", "LIMIT", "HEADROOM", "DATA", "FILE"});
  for (const ElfReport& report : reports) {
    table.Add({fmt::to_string(report.memory.program_bytes), fmt::to_string(args.limit),
               fmt::to_string(report.headroom), fmt::to_string(report.memory.data_bytes),
               report.file});
  }
  fmt::print("{}", table.Text());
  if (args.symbols) std::for_each(reports.begin(), reports.end(), PrintElfFunctions);
  fmt::print("\nThe largest program memory size is {} of {} bytes, in {}\n",
             reports.back().memory.program_bytes, args.limit, Printable(reports.back().file));
}

}  // namespace

Run DeclareElf(Options& options) {
  const auto args = std::make_shared<ElfArgs>();
  options.Texts("files", "FILE|DIR", args->paths, "AI Engine core ELFs, or folders of *.elf");
  options.Parsed(
      "--limit", "SIZE", args->limit,
      [](const std::string& text) { return ParseBytesWithin(text, 1, UINT32_MAX); },
      fmt::format("Default: {}, a core's program memory", kProgramMemoryBytes));
  options.Flag("--symbols", args->symbols, "Name the biggest functions");
  return [args](const Globals& globals) -> absl::StatusOr<int> {
    std::vector<ElfReport> reports;
    int exit_status = 0;
    const auto check = [&exit_status](const absl::Status& status) {
      if (status.ok()) return;
      fmt::print(stderr, "accelctl: {}\n", Message(status));
      exit_status = kExitFailed;
    };
    for (const std::string& path : args->paths) {
      const auto files = ElfFilesAt(path);
      check(files.status());
      if (!files.ok()) continue;
      for (const std::string& file : *files) check(AddElfReport(file, *args, reports));
    }
    std::ranges::stable_sort(reports, std::greater(), &ElfReport::headroom);
    for (const ElfReport& report : reports) {
      check(At(Printable(report.file), CheckProgramFits(report.memory, args->limit)));
    }
    if (globals.json) {
      PrintElfJson(reports, *args);
    } else {
      PrintElfTable(reports, *args);
    }
    return exit_status;
  };
}

}  // namespace accelstat
