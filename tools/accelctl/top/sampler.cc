#include "tools/accelctl/top/sampler.h"

#include <sys/socket.h>

#include <csignal>

namespace accelstat::top {
namespace {

constexpr std::chrono::nanoseconds kRetryDelay = std::chrono::milliseconds(250);
constexpr std::chrono::seconds kPatience{2};
constexpr const char* kNoAnswer = "acceld is not answering";

// Empty for a device whose source has no memory to show.
absl::StatusOr<accel::v1::MemoryView> ViewIfAny(Client& client, accel::v1::BufferType type,
                                                uint32_t device) {
  absl::StatusOr<accel::v1::MemoryView> view = client.MemoryView(type, false, device);
  return absl::IsFailedPrecondition(view.status()) ? accel::v1::MemoryView() : view;
}

}  // namespace

absl::StatusOr<Sample> TakeSample(const Globals& globals, Client& client, RatesByDevice& rates) {
  ACCEL_ASSIGN(const std::vector<uint32_t> devices, globals.DeviceOrAll(client));
  Sample sample;
  for (const uint32_t device : devices) {
    ACCEL_ASSIGN(const auto snapshot, client.Snapshot(device));
    ACCEL_ASSIGN(const auto dram, ViewIfAny(client, accel::v1::DRAM, device));
    ACCEL_ASSIGN(const auto l1, ViewIfAny(client, accel::v1::L1, device));
    ACCEL_ASSIGN(const auto processes, client.Processes(false, device));
    rates[device].Add(snapshot, dram, l1, sample, processes);
  }
  return sample;
}

Sampler::Sampler(Globals globals, Client client, RatesByDevice rates, Sample first,
                 std::chrono::nanoseconds interval)
    : globals_(std::move(globals)),
      interval_(interval),
      rates_(std::move(rates)),
      client_(std::move(client)),
      latest_{std::make_shared<Sample>(std::move(first))} {
  // The thread inherits a full mask: ncurses's handlers must run on the thread that draws.
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  thread_ = std::thread([this] { Loop(); });
  pthread_sigmask(SIG_SETMASK, &old, nullptr);
}

Sampler::~Sampler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (client_) shutdown(client_->fd(), SHUT_RDWR);  // Ends a wait for a stopped daemon.
  }
  wake_.notify_one();
  thread_.join();
}

Sampler::Latest Sampler::latest() const {
  const std::lock_guard lock(mutex_);
  Latest latest = latest_;
  if (asked_at_ && Clock::now() - *asked_at_ > kPatience) latest.trouble = kNoAnswer;
  return latest;
}

absl::StatusOr<Sample> Sampler::Ask() {
  if (!client_) {
    ACCEL_ASSIGN(Client client, globals_.Connect());
    const std::lock_guard lock(mutex_);
    if (stopping_) return absl::CancelledError();
    client_ = std::move(client);
    for (auto& [device, rates] : rates_) rates.Restart();
  }
  return TakeSample(globals_, *client_, rates_);
}

void Sampler::Loop() {
  std::unique_lock lock(mutex_);
  // The first shares come soon, however long the interval.
  std::chrono::nanoseconds delay = std::min(interval_, kRetryDelay);
  while (!wake_.wait_for(lock, delay, [this] { return stopping_; })) {
    asked_at_ = Clock::now();
    lock.unlock();
    absl::StatusOr<Sample> sample = Ask();
    lock.lock();
    asked_at_.reset();
    delay = latest_.trouble.empty() && sample.ok() ? interval_ : kRetryDelay;
    if (sample.ok()) {
      latest_ = {std::make_shared<Sample>(*std::move(sample))};
    } else if (absl::IsDeadlineExceeded(sample.status())) {
      latest_.trouble = kNoAnswer;
    } else {
      client_.reset();
      latest_.trouble = absl::IsUnavailable(sample.status())
                            ? "reconnecting to acceld"
                            : fmt::format("reconnecting: {}", Message(sample.status()));
    }
  }
}

}  // namespace accelstat::top
