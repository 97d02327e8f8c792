#include "firmware-sim/device/arrivals.h"

#include <cmath>

namespace accelstat {
namespace {

// SplitMix64: eight bytes of state a tenant, and the same numbers with any standard library.
uint64_t NextRandom(uint64_t& state) {
  uint64_t z = state += 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace

Arrivals::Arrivals(Engine& engine, Scheduler& scheduler, const Scenario& scenario, size_t index,
                   const Watcher& watcher)
    : engine_(engine),
      scheduler_(scheduler),
      tenant_(scenario.tenants[index]),
      index_(index),
      watcher_(watcher),
      end_(std::min(tenant_.end_ns.value_or(kForever), scenario.duration_ns.value_or(kForever))),
      random_state_(scenario.seed) {
  random_state_ = NextRandom(random_state_) + index;
  random_state_ = NextRandom(random_state_);
  // After a restart, skip the arrivals up to now: the previous boot had them.
  const SimTime now = engine_.now();
  const uint64_t past =
      now > 0 && now >= tenant_.start_ns ? (now - tenant_.start_ns) / tenant_.every_ns + 1 : 0;
  due_ = std::min(past * tenant_.burst, tenant_.count.value_or(UINT64_MAX));
  Plan(tenant_.arrival == Arrival::kPoisson ? std::max(now, tenant_.start_ns) + Gap()
                                            : tenant_.start_ns + past * tenant_.every_ns);
}

SimTime Arrivals::Gap() {
  if (tenant_.arrival != Arrival::kPoisson) return tenant_.every_ns;
  const double uniform =
      std::ldexp(static_cast<double>((NextRandom(random_state_) >> 11) + 1), -53);
  return static_cast<SimTime>(-std::log(uniform) * static_cast<double>(tenant_.every_ns));
}

void Arrivals::Plan(SimTime when) {
  if (when < std::min(end_, model::kEndOfTime) && due_ != tenant_.count) {
    engine_.Schedule(*this, when);
  }
}

void Arrivals::Wake() {
  if (!std::exchange(begun_, true) && watcher_) watcher_(index_, true);
  const auto due = static_cast<uint32_t>(
      std::min<uint64_t>(tenant_.burst, tenant_.count.value_or(UINT64_MAX) - due_));
  uint32_t taken = std::min(due, model::kMaxTenantJobs - in_device_);
  const auto first = static_cast<uint32_t>(due_ % tenant_.uids);
  if (taken > 0 && !scheduler_.Submit(*this, tenant_, first, taken)) taken = 0;
  in_device_ += taken;
  skipped_ += due - taken;
  due_ += due;
  Plan(engine_.now() + Gap());
  if (finished() && watcher_) watcher_(index_, false);
}

std::shared_ptr<Job> Arrivals::MakeJob(uint32_t number) {
  auto job = std::make_shared<Job>();
  job->uid = tenant_.uid + static_cast<int32_t>(number % tenant_.uids);
  if (!tenant_.job.empty()) job->tag = static_cast<uint32_t>(index_ + 1);
  job->network = tenant_.network;
  job->weights_id = index_;
  job->priority = tenant_.priority;
  job->all_clusters = tenant_.all_clusters && scheduler_.can_join();
  job->on_end = [this](const Job&) {
    --in_device_;
    if (finished() && watcher_) watcher_(index_, false);
  };
  return job;
}

}  // namespace accelstat
