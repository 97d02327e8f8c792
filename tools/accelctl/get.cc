#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareGet(Options& options) {
  const auto name = std::make_shared<std::string>();
  options.Text("name", "NAME", *name, "A usage file, or a path such as firmware/status");
  return [name](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_ASSIGN(const accel::v1::FileText file, client.Get(*name, globals.device_or_first()));
    if (globals.json) {
      PrintJson({{"name", *name}, {"text", file.text()}, {"stale", file.stale()}});
    } else {
      if (file.stale()) Warn("the firmware is not answering; this is the last value known");
      fmt::print("{}", file.text());
    }
    return 0;
  };
}

}  // namespace accelstat
