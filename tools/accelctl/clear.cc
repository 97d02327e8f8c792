#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareClear(Options& options) {
  const auto name = std::make_shared<std::string>();
  options.Text("name", "NAME", *name, "A usage file, such as tpu_usage");
  return [name](const Globals& globals) -> absl::StatusOr<int> {
    ACCEL_ASSIGN(Client client, globals.Connect());
    const absl::Status cleared = client.Clear(*name, globals.device_or_first());
    if (absl::IsNotFound(cleared) && Lower(*name) == "all") {
      return Invalid("no file is named 'all'; clear one file at a time, such as tpu_usage");
    }
    ACCEL_TRY(cleared);
    if (globals.json) PrintJson({{"cleared", *name}});
    return 0;
  };
}

}  // namespace accelstat
