#include "daemon/socket/watch.h"

#include "daemon/socket/pages.h"

namespace accelstat {
namespace {

// Everything in a snapshot but its clocks.
std::vector<uint64_t> Fingerprint(const Device& device) {
  const UsageStats& usage = device.usage();
  const Health health = device.health();
  std::vector<uint64_t> values = {usage.rows_version(),        static_cast<uint64_t>(health.status),
                                  health.stale ? 1u : 0u,      device.incidents().crashes,
                                  device.incidents().timeouts, device.incidents().gaps};
  for (size_t metric = 0; metric < kMetricCount; ++metric) {
    for (uint32_t cluster = 0; cluster < usage.chip().clusters; ++cluster) {
      values.push_back(usage.Value(Since::kStart, metric, cluster));
    }
  }
  for (uint32_t id = 0; id < kThreadCount; ++id)
    values.push_back(usage.StackBytes(Since::kStart, id));
  for (size_t reason = 0; reason < kRejectionCount; ++reason)
    values.push_back(usage.rejected(reason));
  return values;
}

}  // namespace

Watch::Watch(Loop& loop, Connection& connection, Device& device, const accel::v1::Request& request)
    : connection_(connection),
      device_(device),
      id_(request.id()),
      omit_uids_(request.watch().omit_uids()),
      interval_(std::chrono::milliseconds(
          request.watch().interval_ms() == 0 ? 1000 : request.watch().interval_ms())),
      timer_(loop) {}

void Watch::Look() {
  device_.Refresh(Freshness::kMaxAge, [weak = weak_from_this()](const absl::Status&) {
    const std::shared_ptr<Watch> self = weak.lock();
    if (!self) return;
    After(self->timer_, self->interval_, [weak] {
      if (const std::shared_ptr<Watch> still = weak.lock()) still->Look();
    });
    self->SendIfChanged();
  });
}

void Watch::SendIfChanged() {
  std::vector<uint64_t> state = Fingerprint(device_);
  if (state == last_sent_) return;
  // Snapshots are totals, so the next one makes up for any that a slow client misses.
  if (connection_.backed_up()) {
    ++dropped_;
    return;
  }
  last_sent_ = std::move(state);
  connection_.SendPages(id_, SnapshotPages(device_, omit_uids_, dropped_));
}

}  // namespace accelstat
