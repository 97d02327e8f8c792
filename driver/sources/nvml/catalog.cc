#include "driver/sources/nvml/catalog.h"

#include <algorithm>

#include "driver/host/kernel_files.h"
#include "driver/sources/hardware/sleep_guard.h"

namespace accelstat::nvml {
namespace {

constexpr uint64_t kFirstWaitNs = 1'000'000'000, kLongestWaitNs = 300 * kFirstWaitNs;

// In place of the UUID of a GPU that has never answered.
constexpr std::string_view kNameless = "nvml-index-";

bool Works(const Listing& gpu) { return gpu.failure.ok(); }

}  // namespace

absl::StatusOr<Catalog::Open> Catalog::Use() {
  const std::lock_guard lock(mutex_);
  if (list_at_ns_ && now_().awake_ns >= *list_at_ns_) ACCEL_TRY(List());
  Open open = open_;
  if (std::ranges::none_of(open.gpus, Works)) return open;
  // NVML counts its starts, so a new one before the last shutdown would undo that.
  if (!open_.library) open.library = closing_.lock();
  if (open.library) return open;
  ACCEL_TRY(Start());
  return open_;
}

absl::Status Catalog::Start() {
  if (open_.library) return absl::OkStatus();
  for (const std::string& name : ListFolder(folder_)) {
    if (name.find(':') == std::string::npos || !IsAsleep(folder_ + name)) continue;
    return Error(absl::StatusCode::kAborted,
                 "the GPU at {} is asleep; NVML would wake it, and is started once it is in use",
                 Printable(name));
  }
  ACCEL_ASSIGN(open_.library, Library::Start());
  return absl::OkStatus();
}

absl::Status Catalog::List() {
  ACCEL_TRY(Start());
  ACCEL_ASSIGN(std::vector<Listing> gpus, open_.library->List());
  // A GPU that has answered before keeps its name, and is not forgotten if NVML drops it.
  for (Listing& known : open_.gpus) {
    if (known.uuid.starts_with(kNameless)) continue;
    if (std::ranges::count(gpus, known.uuid, &Listing::uuid) > 0) continue;
    const bool in_place = known.index < gpus.size() && gpus[known.index].uuid.empty();
    known.failure =
        in_place ? gpus[known.index].failure : absl::UnavailableError("NVML no longer lists it");
    (in_place ? gpus[known.index] : gpus.emplace_back()) = known;
  }
  for (Listing& gpu : gpus) {
    if (gpu.uuid.empty()) gpu.uuid = fmt::format("{}{}", kNameless, gpu.index);
  }
  open_.gpus = std::move(gpus);
  open_.version = open_.library->DriverVersion();
  list_at_ns_.reset();
  if (!std::ranges::all_of(open_.gpus, Works)) Close();
  return absl::OkStatus();
}

void Catalog::NoteLost(const std::string& uuid, const absl::Status& why) {
  const std::lock_guard lock(mutex_);
  for (Listing& gpu : open_.gpus) {
    if (gpu.uuid == uuid) gpu.failure = why;
  }
  Close();
}

void Catalog::Close() {
  if (open_.library) closing_ = std::exchange(open_.library, nullptr);
  if (list_at_ns_) return;
  const uint64_t now_ns = now_().awake_ns;
  if (now_ns - std::exchange(closed_at_ns_, now_ns) > 2 * kLongestWaitNs) wait_ns_ = 0;
  wait_ns_ = std::clamp(2 * wait_ns_, kFirstWaitNs, kLongestWaitNs);
  list_at_ns_ = now_ns + wait_ns_;
}

}  // namespace accelstat::nvml
