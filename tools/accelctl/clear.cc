#include "proto/json.h"
#include "tools/accelctl/command.h"

namespace accelstat {

Run DeclareClear(Options& options) {
  const auto name = std::make_shared<std::string>();
  options.Text("name", "NAME", *name, "A usage file");
  options.Require("name");
  return [name](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_TRY(client.Clear(*name, globals.device_or_first()));
    if (globals.json) fmt::print("{{\"cleared\":{}}}\n", JsonString(*name));
    return 0;
  };
}

}  // namespace accelstat
