#include "proto/formats/dump_json.h"

#include <absl/strings/str_replace.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "proto/abi/probe.h"
#include "proto/formats/json.h"

namespace accelstat {
namespace {

std::string DumpTimeNow() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm local{};
  localtime_r(&now.tv_sec, &local);
  return fmt::format("{:%Y-%m-%d_%H-%M-%S}-{:06}", local, now.tv_nsec / 1000);
}

}  // namespace

std::string ContextDumpName(uint64_t context) {
  return fmt::format("dtrace_dump_ctx_{}_{}", context, DumpTimeNow());
}

std::string RunDumpName(uint64_t context, uint64_t run) {
  return fmt::format("dtrace_dump_ctx_{}_run_{}_{}", context, run, DumpTimeNow());
}

std::string RunJson(const accel::v1::SetProbesRequest& probes, std::span<const uint64_t> values,
                    size_t indent) {
  JsonValue run;
  for (const accel::v1::Probe& probe : probes.probes()) {
    JsonValue variables;
    for (const accel::v1::ProbeAction& action : probe.actions()) {
      const std::span<const uint64_t> own = values.first(SlotsOf(action));
      values = values.subspan(own.size());
      const auto end = std::ranges::find(own, probe::kNotFired);
      if (end == own.begin()) continue;
      AppendMember(variables, action.variable(),
                   action.array_size() == 0 ? JsonValue(own[0])
                                            : JsonValue(JsonValue::array_t(own.begin(), end)));
    }
    if (!variables.empty()) AppendMember(run, probe.name(), std::move(variables));
  }
  if (run.empty()) return "";
  return absl::StrReplaceAll(JsonText(run, 4), {{"\n", "\n" + std::string(indent, ' ')}});
}

}  // namespace accelstat
