// The text of `clients` and of the files in programs/.
#include "driver/files/attributes.h"
#include "driver/runtime/contexts.h"
#include "driver/runtime/program/program_memory.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

std::string ShowClients(Contexts& contexts, const Viewer& viewer) {
  std::string text;
  for (const auto& [id, context] : contexts.all()) {
    if (!viewer.MaySee(context.owner)) continue;
    text +=
        fmt::format("context {} uid {} pid {} jobs {} buffers {} memory_bytes {}\n", id,
                    ShownUid(static_cast<int32_t>(context.owner.uid)), context.owner.pid,
                    contexts.jobs().OpenIn(context), context.buffers.size(), context.memory_bytes);
  }
  return text;
}

std::string ShowPrograms(const Contexts& contexts, const Viewer& viewer) {
  std::string text;
  for (const auto& [id, context] : contexts.all()) {
    if (!viewer.MaySee(context.owner)) continue;
    for (const auto& [number, program] : context.programs) {
      text += fmt::format("context {} program_memory_bytes {} data_memory_bytes {} name {}\n", id,
                          program.info.program_memory_bytes(), program.info.data_memory_bytes(),
                          program.info.name());
    }
  }
  return text;
}

// How many programs are loaded, and the size of the largest.
std::pair<uint64_t, uint64_t> ProgramTotals(const Contexts& contexts) {
  uint64_t count = 0, largest = 0;
  for (const auto& [id, context] : contexts.all()) {
    count += context.programs.size();
    for (const auto& [number, program] : context.programs) {
      largest = std::max(largest, program.info.program_memory_bytes());
    }
  }
  return {count, largest};
}

}  // namespace

Attributes ContextAttributes(Contexts& contexts) {
  const auto number = [](const char* path, const std::function<uint64_t()>& value) -> Attribute {
    return {.path = path,
            .show = [value] { return fmt::format("{}\n", value()); },
            .freshness = Freshness::kAny};
  };
  return {
      {.path = "clients",
       .show_to = [&contexts](const Viewer& viewer) { return ShowClients(contexts, viewer); }},
      {.path = "programs/loaded",
       .freshness = Freshness::kAny,
       .show_to = [&contexts](const Viewer& viewer) { return ShowPrograms(contexts, viewer); }},
      number("programs/count", [&contexts] { return ProgramTotals(contexts).first; }),
      number("programs/largest_bytes", [&contexts] { return ProgramTotals(contexts).second; }),
      number("programs/limit_bytes", [] { return kProgramMemoryBytes; }),
  };
}

}  // namespace accelstat
