#include "daemon/faces/fuse/promises.h"

namespace accelstat {
namespace {

constexpr size_t kMaxLongBytes = 16 << 20;
// An open that got ESTALE must not get it twice, however long its thread is held up.
constexpr auto kReopenTime = std::chrono::minutes(1);

}  // namespace

Promise* Promises::Find(const Key& key) {
  const auto found = promises_.find(key);
  return found == promises_.end() ? nullptr : &found->second;
}

Promise& Promises::Make(const Key& key, Budget& budget, const Text& text) {
  SweepSoon();
  KeepIfLong(text);
  const auto [entry, is_new] = promises_.try_emplace(key);
  Promise& promise = entry->second;
  if (is_new) promise.lease = budget.Overdraw({});
  promise.seen = {text, budget};
  promise.short_text = text->size() <= kPageBytes && budget.Affords(kPageBytes) ? text : nullptr;
  promise.lease.SetBytes(price::kOpenFile + (promise.short_text ? text->size() : 0));
  return promise;
}

void Promises::KeepIfLong(const Text& text) {
  if (text->size() <= kPageBytes) return;
  SweepSoon();
  const auto same = [&text](const auto& kept) { return kept.second == text; };
  if (const auto kept = std::find_if(long_texts_.begin(), long_texts_.end(), same);
      kept != long_texts_.end()) {
    long_texts_.erase(kept);
  } else {
    long_bytes_ += text->capacity();
  }
  long_texts_.emplace_back(Clock::now(), text);
  for (; long_bytes_ > kMaxLongBytes && long_texts_.size() > 1; long_texts_.pop_front()) {
    long_bytes_ -= long_texts_.front().second->capacity();
  }
}

void Promises::SweepSoon() {
  if (!std::exchange(sweep_due_, true)) After(timer_, kKeptFor, [this] { Sweep(); });
}

void Promises::Sweep() {
  const Clock::time_point now = Clock::now();
  absl::erase_if(promises_, [](const auto& entry) {
    const Promise& promise = entry.second;
    return promise.seen.age() > (promise.reopening ? kReopenTime : kKeptFor);
  });
  for (; !long_texts_.empty() && now - long_texts_.front().first > kKeptFor;
       long_texts_.pop_front()) {
    long_bytes_ -= long_texts_.front().second->capacity();
  }
  sweep_due_ = false;
  if (!promises_.empty() || !long_texts_.empty()) SweepSoon();
}

}  // namespace accelstat
