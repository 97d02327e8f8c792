#include "accelstat/mapped.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>

#include "proto/abi/firmware_status.h"
#include "proto/abi/mapped_page.h"
#include "proto/base/text.h"
#include "proto/metrics/metrics.h"
#include "tools/client/channel.h"

namespace accelstat {
namespace {

uint64_t CoarseNowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return static_cast<uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

bool Overdue(uint64_t since_ns) {
  return since_ns == 0 || CoarseNowNs() > since_ns + 5 * mapped::kHeartbeatNs;
}

absl::Status DaemonGone() { return absl::UnavailableError("the daemon has stopped or gone"); }

}  // namespace

struct MappedSnapshot::State {
  ~State() { munmap(const_cast<mapped::Page*>(page), sizeof *page); }
  bool HungUp() const {
    pollfd socket{client.fd(), 0, 0};
    return poll(&socket, 1, 0) > 0;
  }

  Client client;
  const mapped::Page* page;
};

absl::StatusOr<MappedSnapshot> MappedSnapshot::Open(const std::string& socket_path,
                                                    uint32_t device) {
  ACCEL_ASSIGN(Client client, Client::Connect(socket_path));
  accel::v1::Request request;
  request.set_device(device);
  request.mutable_map();
  ACCEL_TRY(client.Call(request).status());
  const Fd memory = client.channel_->TakeDescriptor();
  void* at = mmap(nullptr, sizeof(mapped::Page), PROT_READ, MAP_SHARED, memory.get(), 0);
  if (at == MAP_FAILED) return SystemError("cannot map the daemon's page");
  MappedSnapshot snapshot(
      std::unique_ptr<State>(new State{std::move(client), static_cast<mapped::Page*>(at)}));
  const mapped::Page& page = *snapshot.state_->page;
  if (page.version != mapped::kVersion || page.metric_count > mapped::kMaxMetrics) {
    return Invalid("the daemon's page has version {}, and this library reads {}", page.version,
                   mapped::kVersion);
  }
  return snapshot;
}

MappedSnapshot::MappedSnapshot(std::unique_ptr<State> state) : state_(std::move(state)) {}
MappedSnapshot::MappedSnapshot(MappedSnapshot&&) noexcept = default;
MappedSnapshot::~MappedSnapshot() = default;

absl::StatusOr<size_t> MappedSnapshot::Find(std::string_view name) const {
  if (const size_t row = FindMetric(name); row != kMetricCount) name = kMetrics[row].name;
  const std::vector<std::string_view> names(state_->page->names,
                                            state_->page->names + state_->page->metric_count);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  return Error(absl::StatusCode::kNotFound, "no metric is named {}; {}", Quote(name),
               Suggest(name, names));
}

absl::StatusOr<uint64_t> MappedSnapshot::Value(size_t index) const {
  const mapped::Page& page = *state_->page;
  if (index >= page.metric_count) return absl::OutOfRangeError("not an index that Find gave");
  if (Overdue(mapped::LoadWord(page, mapped::kPublishedNs))) return DaemonGone();
  return mapped::LoadWord(page, mapped::kFirstMetric + index);
}

absl::StatusOr<MappedSnapshot::Sample> MappedSnapshot::Read() const {
  mapped::Words words;
  const uint64_t began = CoarseNowNs();
  for (int tries = 0; !mapped::TryRead(*state_->page, words); ++tries) {
    if (tries < 1000) continue;
    // The writer was preempted in mid-write, or died there.
    if (state_->HungUp() || Overdue(began)) return DaemonGone();
    sched_yield();
  }
  const bool overdue = Overdue(words[mapped::kPublishedNs]);
  if (overdue && (words[mapped::kPublishedNs] == 0 || state_->HungUp())) return DaemonGone();
  Sample sample{kStatusNames[words[mapped::kStatus] % std::size(kStatusNames)],
                overdue || words[mapped::kStale] != 0,
                Clock::time_point(std::chrono::nanoseconds(words[mapped::kSampledNs])),
                words[mapped::kSimulatedNs],
                words[mapped::kFrequencyKhz],
                words[mapped::kCrashes],
                words[mapped::kTimeouts],
                words[mapped::kGaps]};
  static_assert(std::tuple_size_v<decltype(sample.metrics)> == mapped::kMaxMetrics);
  std::copy(words.begin() + mapped::kFirstMetric, words.end(), sample.metrics.begin());
  return sample;
}

}  // namespace accelstat
