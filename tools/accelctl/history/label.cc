#include <unistd.h>

#include <set>

#include "daemon/store/label_spool.h"
#include "daemon/store/label_table.h"
#include "proto/base/default_paths.h"
#include "proto/base/time.h"
#include "tools/accelctl/command.h"

namespace accelstat {
namespace {

struct LabelArguments {
  std::string job;
  std::vector<std::string> pairs;
  bool from_now = false, hook = false;
};

absl::Status SetLabel(const std::string& pair, accel::v1::LabelRequest& request) {
  const size_t sign = pair.find('=');
  if (sign == std::string::npos) return Invalid("{} is not KEY=VALUE", Quote(pair));
  const std::string key = Lower(Trim(pair.substr(0, sign))),
                    value = Printable(Trim(pair.substr(sign + 1)));
  accel::v1::Labels& labels = *request.mutable_labels();
  // Users choose their jobs' names, and none may cost a job its other labels.
  if (key == "name") {
    labels.set_name(PrintableWithin(value, kMaxLabelBytes));
  } else if (key == "account") {
    labels.set_account(value);
  } else if (key == "namespace") {
    labels.set_namespace_name(value);
  } else if (key == "cluster") {
    if (!value.empty()) labels.set_cluster(value);
  } else if (key == "id") {
    labels.set_id(value);
  } else if (key == "owner") {
    ACCEL_ASSIGN(const int32_t uid, ParseUid(value));
    labels.set_owner(uid);
  } else if (key == "devices" || key == "gpus") {
    accel::v1::LabelRequest::Devices& devices = *request.mutable_devices();
    for (const std::string_view name : Split(value, ',')) {
      if (!Trim(name).empty())
        devices.add_names(fmt::format("{}{}", key == "gpus" ? "gpu:" : "", Trim(name)));
    }
  } else {
    return Invalid("{} is no label; {}", Quote(key),
                   Suggest(key, {"name", "account", "namespace", "cluster", "id", "owner",
                                 "devices", "gpus"}));
  }
  return absl::OkStatus();
}

// A correction may name its job as a report does: by a short id, a task or a whole array.
absl::Status LabelEachMatch(Client& client, accel::v1::Request call) {
  accel::v1::Request search;
  search.mutable_history()->set_all_devices(true);
  search.mutable_history()->set_job(call.label().job());
  std::set<std::string> jobs;
  const absl::Status found = client.Stream(search, [&jobs](const accel::v1::Response& page) {
    for (const accel::v1::HistoryRow& row : page.history().rows()) jobs.insert(row.job());
    return absl::OkStatus();
  });
  if (!absl::IsNotFound(found)) ACCEL_TRY(found);
  if (jobs.empty()) {
    ACCEL_TRY(client.Call(call).status());
    Warn(fmt::format("{} has no usage yet; the labels wait for a job of exactly that name",
                     Quote(call.label().job())));
  }
  for (const std::string& job : jobs) {
    call.mutable_label()->set_job(job);
    ACCEL_TRY(client.Call(call).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<int> GiveLabels(const LabelArguments& arguments, const Globals& globals) {
  accel::v1::Request call;
  accel::v1::LabelRequest& request = *call.mutable_label();
  request.set_job(arguments.job);
  request.set_from_now(arguments.from_now);
  request.set_unix_us(UnixUs());
  for (const std::string& pair : arguments.pairs) {
    if (const absl::Status status = SetLabel(pair, request); !status.ok())
      return WrongUsage(Message(status));
  }
  absl::StatusOr<Client> client = globals.Connect();
  if (client.ok() && !arguments.hook && !arguments.from_now && !request.has_devices()) {
    ACCEL_TRY(LabelEachMatch(*client, call));
    return 0;
  }
  const auto patience = arguments.hook ? std::chrono::milliseconds(50) : Client::kDefaultTimeout;
  const absl::Status status = client.ok() ? client->Call(call, patience).status() : client.status();
  if (!arguments.hook || !(absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)))
    return status.ok() ? absl::StatusOr<int>(0) : status;
  const std::string named = NamedSocket(globals.socket);
  ACCEL_TRY(SpoolLabel(named.empty() ? OwnSocket() : named, request));
  return 0;
}

}  // namespace

Run DeclareLabel(Options& options) {
  const auto arguments = std::make_shared<LabelArguments>();
  options.Text("job", "JOB", arguments->job, "Its whole name, such as slurm:4211");
  options.Texts(
      "labels", "KEY=VALUE", arguments->pairs,
      "name, account, namespace, id, owner, and the devices or gpus that it holds from now on");
  options.Flag("--from-now", arguments->from_now, "Leave earlier usage under that name as it is");
  options.Flag("--hook", arguments->hook,
               "For a scheduler: wait 50 ms, and then leave the labels for the daemon to pick up");
  return [arguments](const Globals& globals) { return GiveLabels(*arguments, globals); };
}

}  // namespace accelstat
