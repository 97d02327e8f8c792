#include <fmt/ranges.h>

#include "proto/base/file.h"
#include "tools/accelctl/long_table.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/probes/probes.h"
#include "tools/probes/attach.h"
#include "tools/probes/metadata.h"

namespace accelstat {
namespace {

struct CheckArgs {
  std::string script;
  std::string map;
};

std::string LocationName(const ct::Location& at) {
  return ct::ProbeName(ct::ProbeType::kLine, at.file, at.uc, at.line);
}

std::vector<std::string> ResultKeys(const ct::Probe& probe) {
  std::vector<std::string> keys;
  for (const ct::Step& step : probe.steps) {
    if (!step.statement->variable.empty()) keys.push_back(step.key());
  }
  return keys;
}

void PrintCheckJson(const std::vector<ct::Probe>& probes, const ct::ControlMap& map,
                    const std::vector<std::string>& warnings) {
  const auto probe_json = [](const ct::Probe& probe) -> JsonValue {
    return {{"name", probe.name}, {"line", probe.clause->line}, {"variables", ResultKeys(probe)}};
  };
  const auto location_json = [](const ct::Location& at) -> JsonValue {
    return {{"name", LocationName(at)}, {"operation", at.operation}};
  };
  LongJson()
      .AddArray("probes", probes, probe_json)
      .AddArray("map", map, location_json)
      .Add({{"warnings", warnings}})
      .End();
}

void PrintCheckText(const std::vector<ct::Probe>& probes, const ct::ControlMap& map) {
  LongTable listed("lrl", {"probe", "script line", "variables"});
  std::set<std::string_view> used;
  for (const ct::Probe& probe : probes) {
    listed.Add({probe.name, std::to_string(probe.clause->line),
                fmt::format("{}", fmt::join(ResultKeys(probe), " "))});
    used.insert(probe.name);
  }
  listed.Print();
  fmt::print("{} probe{}\n", probes.size(), probes.size() == 1 ? "" : "s");
  if (map.empty()) return;
  fmt::print("\n");
  LongTable locations("lll", {"in the map", "used", "operation"});
  for (const ct::Location& at : map) {
    const bool probed =
        used.contains(LocationName(at)) ||
        (at.annotation &&
         used.contains(ct::ProbeName(ct::ProbeType::kAnnotation, at.file, at.uc, *at.annotation)));
    locations.Add({LocationName(at), probed ? "yes" : "no", at.operation});
  }
  locations.Print();
}

absl::StatusOr<int> CheckScript(const CheckArgs& args, const Globals& globals) {
  // Read the map first, so that its text is freed before the script is parsed.
  ct::ControlMap map;
  if (!args.map.empty()) {
    ACCEL_ASSIGN(const std::string json, ReadFile(args.map, ct::kMaxMapBytes));
    ACCEL_ASSIGN(map, ct::ParseControlMap(json, args.map));
  }
  ACCEL_ASSIGN(const ct::Script script, LoadScript(args.script));
  ACCEL_TRY(ct::ParseMetadata(script).status());
  ct::Warnings found;
  const auto probes = ct::AttachProbes(script, args.map.empty() ? nullptr : &map, found);
  // A script that is too large for this device may be meant for another.
  const absl::Status fits = ct::DeviceProbes(script, probes, found).status();
  std::vector<std::string> warnings = found.Lines(script.name);
  if (!fits.ok()) warnings.emplace_back(Message(fits));
  for (const std::string& warning : warnings) Warn(warning);
  if (globals.json) {
    PrintCheckJson(probes, map, warnings);
  } else {
    PrintCheckText(probes, map);
  }
  return 0;
}

}  // namespace

Run DeclareProbesCheck(Options& options) {
  const auto args = std::make_shared<CheckArgs>();
  options.Text("script", "SCRIPT", args->script, "A control-trace script");
  options.Text("--map", "MAP", args->map, "The control code's map, for jprobes to attach to");
  return [args](const Globals& globals) { return CheckScript(*args, globals); };
}

}  // namespace accelstat
