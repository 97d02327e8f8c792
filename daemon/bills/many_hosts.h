// What it takes to add up the usage of several hosts, whether their states or a server have it.
#pragma once

#include "daemon/bills/books.h"
#include "daemon/bills/scope.h"

namespace accelstat {

// A request, with what only accelctl can ask of many hosts.
struct ManyHostsRequest {
  accel::v1::HistoryRequest history;
  std::optional<uint32_t> device;  // An index, on each host.
  std::string user;                // If it is not empty, it stands in for the request's uid.
};

struct HostFacts {
  std::string name;
  BillScope scope;
  // Nothing for a host that no more is expected of.
  std::optional<int64_t> complete_until_unix_s;
  std::vector<GapRow> gaps;  // Of all its devices, whatever their `slot`.
};

class ManyHosts : public Books {
 public:
  int64_t now() const override { return now_; }
  bool has_many_hosts() const override { return true; }

 protected:
  explicit ManyHosts(ManyHostsRequest request) : request_(std::move(request)) {}

  void NoteUser(const std::string& name, int32_t uid);
  // Call it once the hosts, the users and the clusters are known. It keeps the devices that were
  // asked for, and names each HOST/ID. The result is the request for one host.
  absl::StatusOr<accel::v1::HistoryRequest> Narrow();
  // Gives each user one uid, and each job its cluster. It drops the lines that were not asked for.
  absl::Status Unify(std::vector<BillLine>& lines);
  // Adds the host's own gaps, and its name if it has not reported for all of the range.
  void DescribeHost(const HostFacts& host, Period range, accel::v1::History& out) const;

  const ManyHostsRequest request_;
  std::map<int64_t, HostFacts> hosts_;
  std::set<std::string> clusters_;  // Of schedulers' jobs. An empty name is one of them.

 private:
  const int64_t now_ = std::time(nullptr);
  std::map<std::string, int32_t> uids_;  // The lowest that each name has.
  std::optional<std::string> asked_cluster_, seen_cluster_;
};

// A host sends at least every ten minutes, so it is late only after this.
inline constexpr int64_t kLateAfterSeconds = 900;

}  // namespace accelstat
