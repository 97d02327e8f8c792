#include "daemon/sources/hardware/lookout.h"

#include <algorithm>

#include "daemon/sources/hardware/hardware_source.h"

namespace accelstat {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLookInterval(2000), kReadPatience(2000);
// Starting NVML takes seconds on a machine with many GPUs.
constexpr milliseconds kSearchPatience(10'000);

}  // namespace

Clock::duration LeastHardwareInterval(const DeviceOptions& options) {
  return std::clamp<Clock::duration>(options.poll_interval, milliseconds(10), milliseconds(250));
}

Lookout::~Lookout() {
  for (Kind& kind : kinds_) {
    if (kind.hung) kind.thread->Abandon();
  }
}

void Lookout::AddKind(std::string_view name, std::unique_ptr<DeviceFinder> finder,
                      const HostRoots& host) {
  if (std::ranges::count(kinds_, name, &Kind::name) > 0) return;
  Kind& kind = kinds_.emplace_back(Kind{std::string(name), std::move(finder), host});
  kind.thread = std::make_unique<BlockingThread>(loop_, kSearchPatience, [this, &kind] {
    kind.hung = true;
    kind.latest.looked_for = "its driver does not answer";
    StartIfAllHaveAnswered();
  });
}

void Lookout::Start(std::vector<DeviceInfo> saved, std::function<void()> done) {
  saved_ = std::move(saved);
  on_started_ = std::move(done);
  for (Kind& kind : kinds_) Look(kind);
  StartIfAllHaveAnswered();
}

void Lookout::KeepLooking() {
  if (kinds_.empty()) return;
  const Clock::duration interval =
      std::clamp<Clock::duration>(2 * options_.poll_interval, milliseconds(100), kLookInterval);
  After(timer_, interval, [this] {
    for (Kind& kind : kinds_) Look(kind);
    KeepLooking();
  });
}

void Lookout::Look(Kind& kind) {
  if (stopped_ || !kind.thread->idle()) return;
  const auto search = std::make_shared<Search>();
  const auto find = [finder = kind.finder, search] {
    *search = finder->Find();
    return absl::OkStatus();
  };
  kind.thread->Run(find, [this, &kind, search](const absl::Status&) {
    kind.latest = std::move(*search);
    kind.hung = false;
    if (!kind.latest.devices.empty()) bell_.Connect(kind.host.events, kind.latest.node_folders);
    const bool at_start = !std::exchange(kind.answered, true) && !kind.was_accounted;
    if (on_started_) return StartIfAllHaveAnswered();
    for (const DeviceInfo& info : kind.latest.devices) Give(kind, info, at_start);
  });
}

void Lookout::StartIfAllHaveAnswered() {
  const auto waits = [](const Kind& kind) { return !kind.answered && !kind.hung; };
  if (!on_started_ || std::ranges::any_of(kinds_, waits)) return;
  for (const DeviceInfo& saved : std::exchange(saved_, {})) {
    const auto kind = std::ranges::find(kinds_, saved.kind, &Kind::name);
    if (kind == kinds_.end()) continue;
    kind->was_accounted = true;
    const auto found = std::ranges::find(kind->latest.devices, saved.id, &DeviceInfo::id);
    Give(*kind, found == kind->latest.devices.end() ? saved : *found, true);
  }
  for (Kind& kind : kinds_) {
    for (const DeviceInfo& info : kind.latest.devices) Give(kind, info, !kind.was_accounted);
  }
  std::exchange(on_started_, nullptr)();
}

void Lookout::Give(Kind& kind, DeviceInfo info, bool at_start) {
  if (stopped_ || !given_.insert(info.id).second) return;
  info.kind = kind.name;
  info.least_interval = LeastHardwareInterval(options_);
  info.may_be_slow = true;
  info.tells_processes =
      kind.finder->TellsProcesses() && kind.host.procfs.kind() == Procfs::Kind::kOurs;
  info.advice = "it is a real device, which acceld only watches";
  std::unique_ptr<DeviceReader> reader = kind.finder->Open(info);
  on_found_(std::make_unique<HardwareSource>(
      loop_, std::move(info), std::move(reader),
      Reporter::Options{kind.host, options_.poll_interval, at_start},
      std::min<Clock::duration>(options_.watchdog, kReadPatience), bell_));
}

std::vector<std::string> Lookout::FruitlessSearches() const {
  std::vector<std::string> searches;
  for (const Kind& kind : kinds_) {
    if (kind.latest.devices.empty()) searches.push_back(kind.name + ": " + kind.latest.looked_for);
  }
  return searches;
}

}  // namespace accelstat
