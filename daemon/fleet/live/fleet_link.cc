#include "daemon/fleet/live/fleet_link.h"

#include <random>

namespace accelstat {
namespace {

constexpr auto kLastSendingTime = std::chrono::seconds(3);

}  // namespace

FleetLink::FleetLink(Services& services, const std::string& url, Clock::duration interval)
    : services_(services),
      interval_(interval),
      shared_(new Shared{{url, services.store->history()}}),
      timer_(services.loop),
      thread_(services.loop, kLastSendingTime, [] {}) {
  services_.fleet_problem = "";
  Send();
}

int64_t FleetLink::CompleteUntil() const {
  if (!services_.clock_start) return std::time(nullptr);
  uint64_t slowest_ns = UINT64_MAX;
  for (const Device* device : services_.devices)
    slowest_ns = std::min(slowest_ns, device->condition().simulated_ns);
  return *services_.clock_start + static_cast<int64_t>(slowest_ns / 1'000'000'000);
}

void FleetLink::Send() {
  const auto send = [this, complete = CompleteUntil()](const absl::Status& settled) {
    if (shared_->stopping) return;
    if (!settled.ok()) return OnSent(settled);
    thread_.Run(
        [shared = shared_, devices = services_.AllDevices(), complete] {
          return shared->sender.Send(devices, complete, [&shared] { return !shared->stopping; });
        },
        std::bind_front(&FleetLink::OnSent, this));
  };
  RefreshAll(services_.devices, Freshness::kMaxAge,
             [this, send] { services_.store->Settle(false, send); });
}

void FleetLink::OnSent(const absl::Status& status) {
  const std::string problem(Message(status));
  const std::string before = std::exchange(services_.fleet_problem, problem).value_or("");
  if (before.empty() && !problem.empty()) spdlog::warn("{}; the usage waits in the state", problem);
  if (!before.empty() && problem.empty()) spdlog::info("the fleet's server takes the usage again");
  // Hosts that started together drift apart.
  After(timer_, interval_ * (80 + std::random_device()() % 21) / 100, [this] { Send(); });
}

void FleetLink::Finish() {
  shared_->stopping = true;
  BillScope devices = services_.AllDevices();
  devices.holding.clear();
  const absl::Status status = thread_.Finish([shared = shared_, devices, complete = CompleteUntil(),
                                              deadline = Clock::now() + kLastSendingTime] {
    return shared->sender.Send(devices, complete, [deadline] { return Clock::now() < deadline; });
  });
  if (status.ok()) return;
  spdlog::warn(
      "{}; the latest usage waits in the state for the next start",
      absl::IsDeadlineExceeded(status) ? "the fleet's server does not answer" : Message(status));
}

}  // namespace accelstat
