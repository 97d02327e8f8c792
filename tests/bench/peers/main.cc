#include "tests/bench/peers/measure.h"

int main(int argc, char** argv) {
  using namespace accelstat;
  const std::vector<std::string> asked(argv + 1, argv + argc);
  if (asked.size() == 2 && asked[0] == "--serve-constant") ServeConstant(argv[2]);
  const std::vector<std::pair<std::string, void (*)()>> parts = {
      {"ingest", BenchIngest},         {"files", BenchFiles},
      {"socket", BenchSocket},         {"scale", BenchScale},
      {"budget", BenchBudget},         {"footprint", BenchFootprint},
      {"virtual", BenchVirtualDevice}, {"scan", BenchScan},
      {"store", BenchStore},           {"fleet", BenchFleet}};
  for (const std::string& name : asked) {
    if (std::any_of(parts.begin(), parts.end(),
                    [&](const auto& part) { return part.first == name; }))
      continue;
    fmt::print(stderr,
               "usage: tools/bench "
               "[ingest|files|socket|scale|budget|footprint|virtual|scan|store|fleet]...\n");
    return 2;
  }
  fmt::print("| work | ours | beside | result | target |\n|---|---|---|---|---|\n");
  try {
    for (const auto& [name, run] : parts) {
      if (asked.empty() || std::count(asked.begin(), asked.end(), name) > 0) run();
    }
  } catch (const std::exception& error) {  // Caught, so that daemons and mounts are cleaned up.
    fmt::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
