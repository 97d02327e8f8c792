#include "daemon/faces/socket/watch.h"

#include <absl/hash/hash.h>

#include "daemon/faces/socket/pages.h"

namespace accelstat {
namespace {

// A hash of everything in a snapshot but its clocks.
size_t Fingerprint(const Device& device) {
  const Ledger& ledger = device.ledger();
  const Health health = device.health();
  std::vector<uint64_t> values = {ledger.rows_version(),       static_cast<uint64_t>(health.status),
                                  health.stale ? 1u : 0u,      device.incidents().crashes,
                                  device.incidents().timeouts, device.incidents().gaps};
  for (size_t metric = 0; metric < kMetricCount; ++metric) {
    for (uint32_t cluster = 0; cluster < ledger.chip().clusters; ++cluster) {
      values.push_back(ledger.Value(Since::kStart, metric, cluster));
    }
  }
  for (uint32_t id = 0; id < kThreadCount; ++id)
    values.push_back(ledger.StackBytes(Since::kStart, id));
  for (size_t reason = 0; reason < kRejectionCount; ++reason)
    values.push_back(ledger.rejected(reason));
  return absl::Hash<std::vector<uint64_t>>()(values);
}

}  // namespace

Watch::Watch(Loop& loop, Connection& connection, Device& device, const accel::v1::Request& request,
             Lease lease)
    : connection_(connection),
      device_(device),
      id_(request.id()),
      omit_uids_(request.watch().omit_uids()),
      interval_(std::chrono::milliseconds(
          request.watch().interval_ms() == 0 ? 1000 : request.watch().interval_ms())),
      timer_(loop),
      lease_(std::move(lease)) {}

std::function<void()> Watch::InTurn(void (Watch::*method)()) {
  return [weak = weak_from_this(), method] {
    const std::shared_ptr<Watch> self = weak.lock();
    if (!self) return;
    self->connection_.turns().Post(self->connection_.budget(), [weak, method] {
      if (const std::shared_ptr<Watch> still = weak.lock()) ((*still).*method)();
    });
  };
}

void Watch::Look() {
  if (connection_.backed_up() || device_.sampler().CanAnswer(Freshness::kMaxAge))
    return SendIfChanged();
  device_.sampler().Refresh(
      Freshness::kMaxAge, [send = InTurn(&Watch::SendIfChanged)](const absl::Status&) { send(); });
}

void Watch::SendIfChanged() {
  After(timer_, interval_, InTurn(&Watch::Look));
  const size_t state = Fingerprint(device_);
  if (state == last_sent_) return;
  // Snapshots are totals, so the next one makes up for any that a slow client misses.
  Pages pages = connection_.backed_up()
                    ? absl::UnavailableError("the client is not reading")
                    : SnapshotPages(connection_.peer(), device_, omit_uids_, dropped_);
  if (!pages.ok()) {
    ++dropped_;
    return;
  }
  last_sent_ = state;
  connection_.SendPages(id_, *std::move(pages));
}

}  // namespace accelstat
