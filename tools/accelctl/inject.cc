#include <fmt/ranges.h>

#include "proto/abi/fault.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareInject(Options& options) {
  struct Args {
    Fault fault{};
    std::chrono::nanoseconds time{};
  };
  const auto args = std::make_shared<Args>();
  options.Parsed("fault", "FAULT", args->fault, ParseFault,
                 fmt::format("{}", fmt::join(kFaultNames, ", ")));
  options.Parsed("--time", "TIME", args->time, ParseSeconds,
                 "How long a hang lasts, or how slow or late an answer is");
  return [args, &options](const Globals& globals) -> absl::StatusOr<int> {
    const std::string name(kFaultNames[static_cast<size_t>(args->fault)]);
    if (options.Given("--time") && !TakesTime(args->fault))
      return WrongUsage("--time does not apply to " + name);
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_TRY(client.Inject(name, args->time, globals.device_or_first()));
    if (globals.json) PrintJson({{"injected", name}});
    return 0;
  };
}

}  // namespace accelstat
