#include "driver/sources/drm/client_watch.h"

#include <fmt/ranges.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "driver/host/kernel_files.h"
#include "proto/base/file.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// Many drivers count a piece of work only when it ends, so a still counter proves little at first.
constexpr uint64_t kWorksForNs = 2'000'000'000;
// The kernel tells of an open just before the process has the descriptor, so look twice.
constexpr uint64_t kLookAfterOpenNs = 150'000'000;
constexpr size_t kDescriptorsOfUidInGlance = 64, kMostGlimpsed = 16'384;
// With events, a scan only has to find the clients that have been idle since before the start, and
// those that events have lost track of.
constexpr Clock::duration kScanAgeWithEvents = std::chrono::minutes(10),
                          kScanAgeAfterLoss = std::chrono::seconds(5);

uint64_t SumOfCounters(const Fdinfo& info) {
  uint64_t sum = 0;
  for (const auto& [name, engine] : info.engines) {
    sum += engine.busy_ns.value_or(0) + engine.busy_cycles.value_or(0);
  }
  return sum;
}

// A thread may have descriptors of its own, or may have ended and left them to its process.
std::optional<HeldNode> PlaceOfLastUse(const TracedClient& client, const Procfs& procfs) {
  if (client.closed || client.fd < 0) return std::nullopt;
  HeldNode held{client.pid,
                fmt::format("{}/{}", procfs.root(), client.pid),
                std::to_string(client.fd),
                client.node,
                "",
                static_cast<uid_t>(client.owner->account.uid)};
  if (client.thread == client.pid) return held;
  const std::string thread = fmt::format("{}/task/{}", held.folder, client.thread);
  if (PathExists(thread)) held.folder = thread;
  return held;
}

}  // namespace

absl::Status ClientWatch::traced() const {
  ACCEL_TRY(events_->hears_clients());
  const auto is_drms = [](dev_t node) {
    return major(node) == kDrmMajor || major(node) == kAccelMajor;
  };
  return std::ranges::all_of(nodes_, is_drms)
             ? absl::OkStatus()
             : Invalid("its nodes are not those of the kernel's DRM");
}

absl::StatusOr<bool> ClientWatch::Locate(const DrmDevice& device) {
  device_ = device;
  nodes_.clear();
  for (const auto& [name, node] : device.nodes) nodes_.insert(node);
  const uint64_t lost = events_->LostOf(nodes_);
  has_loss_ |= std::exchange(lost_, lost) < lost;
  wants_scan_ |= has_loss_;
  const uint64_t since_ns = std::exchange(located_at_ns_, now_().awake_ns);
  ACCEL_TRY(FindPlaces(scan_interval_));

  const std::set<pid_t> before = std::exchange(holders_, {});
  for (const auto& [key, place] : places_) holders_.insert(place.node.pid);
  const auto was_used = [since_ns](const auto& entry) {
    return entry.second.used_at_ns >= since_ns;
  };
  return !std::ranges::includes(before, holders_) || std::ranges::any_of(traced_, was_used);
}

absl::Status ClientWatch::FindPlaces(Clock::duration scan_age) {
  if (traced().ok() && scanned_->unlisted.empty())
    scan_age = wants_scan_ ? kScanAgeAfterLoss : kScanAgeWithEvents;
  ACCEL_ASSIGN(const std::shared_ptr<const ScanResult> scanned, scan_->Latest(device_, scan_age));
  if (std::exchange(scanned_, scanned) != scanned) {
    wants_scan_ = false;
    left_.clear();
  }
  const std::map<PlaceKey, Place> before = std::exchange(places_, {});
  const auto add = [&](const HeldNode& node, uint64_t worked_at_ns) {
    const auto known = before.find({node.folder, node.fd});
    Place place = known != before.end() ? known->second : Place{.worked_at_ns = now_().awake_ns};
    place.node = node;
    place.worked_at_ns = std::max(place.worked_at_ns, worked_at_ns);
    places_[{node.folder, node.fd}] = std::move(place);
  };
  for (const HeldNode& node : scanned->held) {
    if (node.IsOf(device_) && !left_.contains({node.folder, node.fd})) add(node, 0);
  }
  RefreshTraced();
  for (const auto& [id, client] : traced_) {
    if (const auto node = PlaceOfLastUse(client, processes_.procfs()))
      add(*node, client.used_at_ns);
  }
  return absl::OkStatus();
}

// The kernel drops a client that had no work as soon as it closes, but a sighting needs its owner.
void ClientWatch::RefreshTraced() {
  if (!traced().ok()) return;
  for (auto& [id, client] : std::exchange(traced_, events_->ClientsOf(nodes_))) {
    client.closed = client.spent = true;
    if (latest_.contains(id)) traced_.try_emplace(id, std::move(client));
  }
}

bool ClientWatch::Works(const Place& place) const {
  return place.worked_at_ns != 0 && now_().awake_ns < place.worked_at_ns + kWorksForNs;
}

std::vector<ClientWatch::Place*> ClientWatch::Choose(bool working, size_t most) {
  std::map<uid_t, std::vector<Place*>> by_uid;
  for (auto& [key, place] : places_) {
    if (!working || Works(place)) by_uid[place.node.uid].push_back(&place);
  }
  std::vector<Place*> chosen;
  for (auto& [uid, places] : by_uid) {
    std::ranges::stable_sort(places, {}, &Place::turn);
    places.resize(std::min(places.size(), most));
    chosen.insert(chosen.end(), places.begin(), places.end());
  }
  return chosen;
}

// The process comes first: if its descriptor can still be read afterwards, it had not yet left its
// cgroup by ending.
absl::StatusOr<Sighting> ClientWatch::Sight(Place& place,
                                            const std::shared_ptr<const HostProcess>& process) {
  const HeldNode& node = place.node;
  place.turn = ++turns_;
  absl::StatusOr<std::string> text = absl::UnavailableError("closed");
  if (process && node.StillHeld())
    text = ReadFile(node.folder + "/fdinfo/" + node.fd, kMaxFdinfoBytes);
  if (absl::IsOutOfRange(text.status())) return text.status();
  if (!text.ok() || !node.StillHeld()) {
    place.worked_at_ns = 0;
    left_.emplace(node.folder, node.fd);
    return absl::UnavailableError("closed");
  }
  has_had_clients_ = true;
  absl::StatusOr<Fdinfo> info = ParseFdinfo(*text);
  gives_no_ids_ = !info.ok() || !info->client_id;
  if (!info.ok()) return info.status();
  if (!info->client_id) return Invalid("it has no drm-client-id, so it cannot be counted once");

  Sighting sighting{process, *std::move(info), now_().awake_ns};
  const std::pair seen(*sighting.info.client_id, SumOfCounters(sighting.info));
  if (std::exchange(place.seen, seen) != seen) place.worked_at_ns = sighting.at_ns;
  if (latest_.size() < kMostGlimpsed || latest_.contains(seen.first))
    latest_[seen.first] = sighting;
  return sighting;
}

std::set<pid_t> ClientWatch::SightAll(Clients& clients) {
  processes_.NextReading();
  fault_.clear();
  const uint64_t turns_before = turns_;
  const std::vector<Place*> chosen = Choose(false, kDescriptorsOfUidInReading);
  rationed_ = chosen.size() < places_.size();
  std::set<pid_t> unread;
  for (Place* place : chosen) {
    const std::shared_ptr<const HostProcess> process = processes_.Living(place->node.pid);
    absl::StatusOr<Sighting> sighting = Sight(*place, process);
    if (!sighting.ok() && !absl::IsUnavailable(sighting.status())) {
      clients.silent.emplace_back(process, std::exchange(place->was_silent, true));
    }
    if (sighting.ok()) {
      if (!sighting->info.warnings.empty()) fault_ = sighting->info.warnings[0];
      clients.sightings.push_back(*std::move(sighting));
    } else if (absl::IsUnavailable(sighting.status())) {
      unread.insert(place->node.pid);
    } else if (!absl::IsNotFound(sighting.status())) {
      fault_ = Message(sighting.status());
    }
  }
  for (const auto& [key, place] : places_) {
    if (place.turn <= turns_before) unread.insert(place.node.pid);
  }
  return unread;
}

Clients ClientWatch::Read(bool fdinfo) {
  Clients clients;
  clients.unread = fdinfo ? SightAll(clients) : holders_;
  clients.unread.insert(scanned_->denied.begin(), scanned_->denied.end());
  clients.unread.insert(scanned_->unlisted.begin(), scanned_->unlisted.end());
  // The counters may hold work that ended while they were read, which must not count again.
  if (!clients.sightings.empty()) RefreshTraced();
  if (fdinfo) NoteOutOfSight();

  for (const Sighting& sighting : clients.sightings)
    latest_.erase(sighting.info.client_id.value_or(0));
  for (auto& [id, sighting] : std::exchange(latest_, {})) {
    clients.sightings.emplace_back(std::move(sighting)).is_past = true;
  }
  clients.traced = traced_;
  for (const auto& [id, client] : clients.traced) {
    if (!client.spent) continue;
    events_->Forget(id);
    traced_.erase(id);
  }
  return clients;
}

// The last process to use a client may have left it to another, or no ioctl may have told where it
// is. One that is just closing is out of sight for a moment too, so this waits for a second
// reading.
void ClientWatch::NoteOutOfSight() {
  std::map<uint64_t, int> before = std::exchange(out_of_sight_, {});
  for (const auto& [id, client] : traced_) {
    if (gives_no_ids_ || client.closed || latest_.contains(id)) continue;
    out_of_sight_[id] = std::min(before[id] + 1, 3);
    wants_scan_ |= out_of_sight_[id] == 2;
  }
}

Clients ClientWatch::ReadLast() {
  RefreshTraced();
  places_.clear();
  holders_.clear();
  Clients clients = Read(false);
  clients.unread.clear();
  // Another device may get its nodes.
  nodes_.clear();
  return clients;
}

void ClientWatch::Glance(bool opened) {
  if (nodes_.empty()) return;
  if (opened) look_until_ns_ = now_().awake_ns + kLookAfterOpenNs;
  if (traced().ok() || now_().awake_ns < look_until_ns_) {
    // Anyone can open a device, but cannot make scans take over a fifth of the time.
    FindPlaces(std::max<Clock::duration>(kGlanceInterval / 2, 5 * scan_->last_duration()))
        .IgnoreError();
  }
  for (Place* place : Choose(true, kDescriptorsOfUidInGlance)) {
    Sight(*place, processes_.Afresh(place->node.pid)).IgnoreError();
  }
}

bool ClientWatch::WantsGlance() const {
  const auto works = [this](const auto& entry) { return Works(entry.second); };
  return now_().awake_ns < look_until_ns_ ||
         (!gives_no_ids_ && std::ranges::any_of(places_, works));
}

void ClientWatch::Explain(std::vector<std::string>& notes) const {
  if (!scanned_->denied.empty() || processes_.procfs().HidesProcesses()) {
    notes.emplace_back(
        "some processes cannot be read, and are not counted; to count all users, run acceld as "
        "root, or give it CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
  }
  if (!scanned_->behind.empty() && !traced().ok()) {
    notes.push_back(fmt::format(
        "the new clients of uid {} are found late: its processes have very many descriptors",
        fmt::join(scanned_->behind, ", ")));
  }
  if (scanned_->over_limit) {
    notes.push_back(fmt::format(
        "a process holds over {} descriptors of devices, or a uid over {}; the rest are not read",
        kMaxDescriptorsOfProcess, kMaxDescriptorsOfUid));
  }
  if (rationed_) {
    notes.push_back(
        fmt::format("a uid holds over {} descriptors of it, which are read in turns, so some "
                    "memory is not shown",
                    kDescriptorsOfUidInReading));
  }
  if (!fault_.empty())
    notes.push_back("a client's fdinfo is not as expected: " + Printable(fault_));
}

}  // namespace accelstat
