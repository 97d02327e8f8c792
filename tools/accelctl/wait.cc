#include "proto/base/time.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareWait(Options& options) {
  const auto timeout = std::make_shared<Client::Timeout>();
  options.Parsed("--timeout", "TIME", *timeout, ParseSeconds, "Fail after this much wall time");
  return [timeout](const Globals& globals) -> absl::StatusOr<int> {
    const Clock::time_point start = Clock::now();
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(const std::vector<uint32_t> devices, globals.DeviceOrAll(client));
    for (const uint32_t device : devices) {
      const absl::Status status =
          client.Wait(device, *timeout ? **timeout - (Clock::now() - start) : *timeout);
      if (absl::IsDeadlineExceeded(status)) {
        return Error(status.code(), "the scenario on accel{} did not end within --timeout", device);
      }
      ACCEL_TRY(status);
    }
    if (globals.json) PrintJson({{"ended", true}});
    return 0;
  };
}

}  // namespace accelstat
