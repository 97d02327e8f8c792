#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareAdvance(Options& options) {
  const auto time = std::make_shared<std::chrono::nanoseconds>();
  options.Parsed("time", "TIME", *time, ParseSeconds, "Such as 250ms, 1.5s or 2h");
  return [time](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(const std::vector<uint32_t> devices, globals.DeviceOrAll(client));
    for (const uint32_t device : devices) ACCEL_TRY(client.Advance(*time, device));
    if (globals.json) PrintJson({{"advanced_ns", time->count()}});
    return 0;
  };
}

}  // namespace accelstat
