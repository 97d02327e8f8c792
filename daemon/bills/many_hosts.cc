#include "daemon/bills/many_hosts.h"

#include "daemon/store/slots.h"
#include "proto/base/text.h"

namespace accelstat {

void ManyHosts::NoteUser(const std::string& name, int32_t uid) {
  if (name.empty()) return;
  int32_t& lowest = uids_.try_emplace(name, uid).first->second;
  lowest = std::min(lowest, uid);
}

absl::StatusOr<accel::v1::HistoryRequest> ManyHosts::Narrow() {
  accel::v1::HistoryRequest one = request_.history;
  if (one.has_uid() && !request_.user.empty() && !uids_.contains(request_.user)) {
    return Error(absl::StatusCode::kNotFound, "no host has usage of a user {}",
                 Quote(request_.user));
  }
  one.clear_uid();
  const size_t at = one.job().rfind('@');
  if (at != std::string::npos && clusters_.contains(one.job().substr(at + 1))) {
    asked_cluster_ = one.job().substr(at + 1);
    one.mutable_job()->resize(at);
  }

  const bool real =
      std::ranges::any_of(hosts_, [](const auto& host) { return host.second.scope.has_real(); });
  absl::Status none_found;
  bool found = false;
  int64_t begun = INT64_MAX;
  for (auto& [key, host] : hosts_) {
    std::string_view id = one.device_id();
    if (id.starts_with(host.name + "/")) id.remove_prefix(host.name.size() + 1);
    if (real && request_.device)
      std::erase_if(host.scope.devices, [](const auto& entry) { return !IsRealSlot(entry.first); });
    const absl::Status chosen = host.scope.Choose(request_.device, id, real);
    found |= chosen.ok();
    none_found.Update(chosen);
    for (auto& [slot, device] : host.scope.devices) {
      device.about.set_name(host.name + "/" + device.about.name());
      device.about.set_host(host.name);
      begun = std::min(begun, device.since_unix_s);
    }
  }
  for (auto& [key, host] : hosts_) host.scope.begun_unix_s = begun;
  if (!found) ACCEL_TRY(none_found);
  return one;
}

absl::Status ManyHosts::Unify(std::vector<BillLine>& lines) {
  const accel::v1::HistoryRequest& asked = request_.history;
  for (BillLine& line : lines) {
    if (const auto uid = uids_.find(line.row.user()); uid != uids_.end())
      line.row.set_uid(uid->second);
  }
  std::erase_if(lines, [&](const BillLine& line) {
    const bool of_user =
        request_.user.empty() ? line.row.uid() == asked.uid() : line.row.user() == request_.user;
    return (asked.has_uid() && !of_user) || (asked_cluster_ && line.cluster != asked_cluster_);
  });
  for (BillLine& line : lines) {
    if (!line.cluster) continue;
    if (asked.has_job() && seen_cluster_.value_or(*line.cluster) != *line.cluster) {
      return Invalid("{0} is a job in several clusters; give {0}@{1} or {0}@{2}", asked.job(),
                     seen_cluster_.value_or(""), *line.cluster);
    }
    seen_cluster_ = line.cluster;
    if (clusters_.size() < 2 || line.cluster->empty()) continue;
    if (!line.row.job().empty()) line.row.set_job(line.row.job() + "@" + *line.cluster);
    if (!line.row.job_id().empty()) line.row.set_job_id(line.row.job_id() + "@" + *line.cluster);
  }
  return absl::OkStatus();
}

void ManyHosts::DescribeHost(const HostFacts& host, Period range, accel::v1::History& out) const {
  if (host.scope.devices.empty()) return;
  for (const GapRow& gap : host.gaps) {
    if (std::max(gap.start_unix_s, range.start) >= std::min(gap.end_unix_s, range.end)) continue;
    for (const auto& [slot, device] : host.scope.devices) {
      accel::v1::Gap& listed = *out.add_gaps();
      listed.set_device(device.about.name());
      listed.set_start_unix_s(std::max(gap.start_unix_s, range.start));
      listed.set_end_unix_s(std::min(gap.end_unix_s, range.end));
      listed.set_cause(gap.cause);
    }
  }
  const int64_t due = range.end <= now_ ? range.end : now_ - kLateAfterSeconds;
  if (host.complete_until_unix_s.value_or(due) >= due) return;
  accel::v1::LateHost& late = *out.add_late_hosts();
  late.set_name(host.name);
  late.set_complete_until_unix_s(host.complete_until_unix_s.value_or(0));
}

}  // namespace accelstat
