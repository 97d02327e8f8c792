#include <fmt/ranges.h>

#include "proto/abi/fault.h"
#include "proto/base/time.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {

Run DeclareInject(Options& options) {
  struct Args {
    std::string fault;
    std::chrono::nanoseconds time{};
    uint32_t xid = 0;
    bool end = false;
  };
  const auto args = std::make_shared<Args>();
  options.Parsed("fault", "FAULT", args->fault, AnyFaultName,
                 fmt::format("{}. A virtual GPU has {}", fmt::join(kFaultNames, ", "),
                             fmt::join(kGpuFaultNames, ", ")));
  options.Parsed("--time", "TIME", args->time, ParseSeconds,
                 "How long the firmware's hang lasts, or how slow or late an answer is");
  options.Number("--xid", "N", args->xid, 1, 999, "The number of the Xid. Default: 48");
  options.Flag("--end", args->end, "End this fault of a virtual GPU");
  return [args, &options](const Globals& globals) -> absl::StatusOr<int> {
    const absl::StatusOr<Fault> of_firmware = ParseFault(args->fault);
    if (options.Given("--time") && !(of_firmware.ok() && TakesTime(*of_firmware)))
      return WrongUsage("--time does not apply to " + args->fault);
    accel::v1::Request request;
    request.set_device(globals.device_or_first());
    request.mutable_inject()->set_fault(args->fault);
    request.mutable_inject()->set_time_ns(ToNs(args->time));
    request.mutable_inject()->set_xid(args->xid);
    request.mutable_inject()->set_end(args->end);
    ACCEL_ASSIGN(Client client, globals.Connect());
    ACCEL_TRY(client.Call(std::move(request)).status());
    if (globals.json) PrintJson({{args->end ? "ended" : "injected", args->fault}});
    return 0;
  };
}

}  // namespace accelstat
