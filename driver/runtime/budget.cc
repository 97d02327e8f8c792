#include "driver/runtime/budget.h"

#include <algorithm>

namespace accelstat {
namespace {

// Capped, since a daemon that was stopped in mid-turn would charge the whole pause to that uid.
constexpr auto kLongestRest = std::chrono::seconds(1);

const limit::Count& CountOf(Item item) { return limit::kCounts[static_cast<size_t>(item)]; }

}  // namespace

Lease& Lease::operator=(Lease&& other) noexcept {
  const Lease old(std::exchange(budget_, std::move(other.budget_)), cost_);
  cost_ = other.cost_;
  return *this;
}

Lease::~Lease() {
  if (budget_) budget_->GiveBack(cost_);
}

void Lease::SetBytes(uint64_t bytes) {
  budget_->bytes_ += bytes - std::exchange(cost_.bytes, bytes);
}

uint32_t Budget::Used(Item item, uint32_t device) const {
  const auto found = counters_.find({item, device});
  return found == counters_.end() ? 0 : found->second.used;
}

absl::Status Budget::Check(const Cost& cost) const {
  const limit::Count& count = CountOf(cost.item);
  if (Used(cost.item, cost.device) + cost.count > count.most) {
    return Error(absl::StatusCode::kResourceExhausted, "uid {} may have {} {}; release some first",
                 uid_, count.most, count.of);
  }
  if (Affords(cost.bytes)) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "uid {} is over its budget: it holds {} of {} bytes in the daemon and asks for {}; "
               "read its answers, or release something",
               uid_, bytes_, limit::kBytes, cost.bytes);
}

absl::StatusOr<Lease> Budget::Take(const Cost& cost) {
  ACCEL_TRY(Check(cost));
  return Overdraw(cost);
}

Lease Budget::Overdraw(const Cost& cost) {
  bytes_ += cost.bytes;
  if (cost.item != Item::kNone) counters_[{cost.item, cost.device}].used += cost.count;
  return {shared_from_this(), cost};
}

absl::StatusOr<std::shared_ptr<Lease>> Budget::Share(const void* data, uint64_t bytes) {
  if (const auto found = shared_.find(data); found != shared_.end()) return found->second.lock();
  ACCEL_ASSIGN(Lease taken, Take({bytes}));
  std::shared_ptr<Lease> lease(new Lease(std::move(taken)), [this, data](Lease* last) {
    shared_.erase(data);
    delete last;
  });
  shared_[data] = lease;
  return lease;
}

void Budget::GiveBack(const Cost& cost) {
  bytes_ -= cost.bytes;
  if (cost.item == Item::kNone) return;
  Counter& counter = counters_[{cost.item, cost.device}];
  counter.used -= cost.count;
  if (counter.used > CountOf(cost.item).most / 2) return;
  for (const std::function<void()>& wake : std::exchange(counter.waiters, {})) wake();
}

bool Budget::Spent(Item item, uint32_t device) const {
  return Used(item, device) >= CountOf(item).most;
}

void Budget::WhenFree(Item item, uint32_t device, std::function<void()> wake) {
  counters_[{item, device}].waiters.push_back(std::move(wake));
}

bool Budget::HasShrunkBy(uint64_t bytes) {
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  if (peak_bytes_ - bytes_ < bytes) return false;
  peak_bytes_ = bytes_;
  return true;
}

void Budget::ChargeTime(Clock::time_point start, Clock::time_point end, int rest_factor) {
  rested_at_ =
      std::min(std::max(rested_at_, start) + (end - start) * (1 + rest_factor), end + kLongestRest);
}

bool Budget::HasTurn(Clock::time_point now) const {
  return rested_at_ < now + limit::kTurn * limit::kRestFactor;
}

std::shared_ptr<Budget> Budgets::Of(uid_t uid) {
  if (const auto found = budgets_.find(uid); found != budgets_.end()) return found->second;
  if (budgets_.size() >= next_sweep_) {
    absl::erase_if(budgets_, [now = Clock::now()](const auto& entry) {
      return entry.second.use_count() == 1 && entry.second->rested_at() <= now;
    });
    next_sweep_ = 2 * budgets_.size() + 64;
  }
  return budgets_[uid] = std::make_shared<Budget>(uid);
}

}  // namespace accelstat
