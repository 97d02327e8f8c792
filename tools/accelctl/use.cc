#include "proto/base/job_name.h"
#include "proto/base/size.h"
#include "proto/base/time.h"
#include "tools/accelctl/command.h"

namespace accelstat {
namespace {

absl::StatusOr<double> ParseBusy(const std::string& text) {
  const std::string_view share = Trim(text);
  const bool percent = share.ends_with('%');
  const double busy =
      ParseReal(Trim(share.substr(0, share.size() - (percent ? 1 : 0)))).value_or(-1) /
      (percent ? 100 : 1);
  if (busy >= 0 && busy <= 1) return busy;
  return Invalid("{} is not a share such as 0.25 or 25%", Quote(text));
}

struct UseArgs {
  std::optional<int32_t> uid;
  std::string job;
  double busy = 1;
  uint64_t memory_bytes = 0;
  std::chrono::nanoseconds start{};
  std::optional<std::chrono::nanoseconds> duration;
  int32_t pid = 0;
  std::optional<uint64_t> end;
};

absl::StatusOr<int> StateUse(const UseArgs& args, const Globals& globals) {
  accel::v1::Request request;
  request.set_device(globals.device_or_first());
  accel::v1::UseRequest& use = *request.mutable_use();
  if (args.uid) use.set_uid(*args.uid);
  use.set_job(args.job);
  use.set_busy(args.busy);
  use.set_memory_bytes(args.memory_bytes);
  use.set_start_ns(ToNs(args.start));
  if (args.duration) use.set_duration_ns(ToNs(*args.duration));
  use.set_pid(args.pid);
  if (args.end) request.mutable_end_use()->set_id(*args.end);
  ACCEL_ASSIGN(Client client, globals.Connect());
  ACCEL_ASSIGN(const accel::v1::Response reply, client.Call(std::move(request)));
  if (globals.json) {
    args.end ? PrintJson(reply.done()) : PrintJson(reply.use());
  } else if (!args.end) {
    fmt::print("{}\n", reply.use().id());
  }
  return 0;
}

}  // namespace

Run DeclareUse(Options& options) {
  const auto args = std::make_shared<UseArgs>();
  const auto parse_job = [](const std::string& text) -> absl::StatusOr<std::string> {
    ACCEL_TRY(CheckJobName(text));
    return text;
  };
  const auto parse_bytes = [](const std::string& text) {
    return ParseBytesWithin(text, 0, uint64_t{64} << 40);
  };
  options.Parsed("--uid", "N|NAME", args->uid, ParseUid, "Who is charged. Default: you");
  options.Parsed("--job", "JOB", args->job, parse_job, "Such as slurm:7");
  options.Parsed("--busy", "SHARE", args->busy, ParseBusy, "Such as 0.25 or 25%. Default: 1");
  options.Parsed("--memory", "SIZE", args->memory_bytes, parse_bytes, "Such as 30GiB");
  options.Parsed("--start", "TIME", args->start, ParseSeconds,
                 "Begin after this much simulated time");
  options.Parsed("--duration", "TIME", args->duration, ParseSeconds, "Default: until --end");
  options.Number("--pid", "PID", args->pid, 1, INT32_MAX,
                 "The process that NVML names. Default: one that acceld starts");
  options.Number("--end", "ID", args->end, 1, INT64_MAX,
                 "End the use whose id this command printed");
  for (const char* other :
       {"--uid", "--job", "--busy", "--memory", "--start", "--duration", "--pid"}) {
    options.Exclusive({"--end", other});
  }
  return [args](const Globals& globals) { return StateUse(*args, globals); };
}

}  // namespace accelstat
