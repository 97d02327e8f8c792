#include "proto/base/file.h"
#include "tools/accelctl/network_input.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/probes/probes.h"
#include "tools/probes/compile.h"
#include "tools/probes/control_map.h"

namespace accelstat {
namespace {

struct GenerateArgs {
  std::string network;
  NetworkOptions network_options;
  std::string metric_set;
  std::string output = "-";
  std::string map;
};

absl::Status WriteOutput(const std::string& path, std::string_view text,
                         const std::vector<std::string>& keep) {
  ACCEL_TRY(RefuseToOverwrite(path, keep));
  return WriteFile(path, text);
}

absl::StatusOr<int> GenerateScript(const GenerateArgs& args, bool json) {
  ACCEL_ASSIGN(const Network network, LoadNetworkAndWarn(args.network, args.network_options));
  std::vector<std::string> names;
  names.reserve(network.layers.size());
  for (const Layer& layer : network.layers) names.push_back(layer.name);
  ACCEL_ASSIGN(const std::string script, GenerateProbeScript(names, args.metric_set));
  if (!json || args.output != "-") ACCEL_TRY(WriteOutput(args.output, script, {args.network}));
  if (!args.map.empty())
    ACCEL_TRY(WriteOutput(args.map, ct::NetworkMapJson(names.size()), {args.network, args.output}));
  if (json) {
    JsonValue result = {{"layers", names.size()}, {"script", script}};
    AddNetworkFacts(network, result);
    PrintJson(result);
  }
  return 0;
}

}  // namespace

Run DeclareProbesGenerate(Options& options) {
  const auto args = std::make_shared<GenerateArgs>();
  options.Text("network", "NETWORK", args->network, kNetworkHelp);
  DeclareDimOption(options, args->network_options);
  options.Text("--metrics", "SET", args->metric_set,
               "ddr_bandwidth, peak_read_bandwidth, detailed_ddr_write_bandwidth:0, ...");
  options.Require("--metrics");
  options.Text("-o,--output", "FILE", args->output, "Default: standard output");
  options.Text("--map", "FILE", args->map, "Also write the map of the network's control code");
  return [args](const Globals& globals) { return GenerateScript(*args, globals.json); };
}

}  // namespace accelstat
