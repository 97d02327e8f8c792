// The mapped snapshot: one page that the daemon writes and any client reads, under a seqlock.
//
// The writer makes `sequence` odd, stores the words, and makes it even. A reader that sees the same
// even sequence before and after its loads has one instant's words. The page is sealed, so a reader
// cannot disturb the writer or other readers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace accelstat::mapped {

inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kMaxMetrics = 48;

// Times are CLOCK_MONOTONIC nanoseconds.
enum Word : size_t {
  kPublishedNs,  // At most kHeartbeatNs ago, while the daemon runs. 0 once it has let the page go.
  kSampledNs,
  kStatus,  // A FirmwareStatus: ok, suspended, unresponsive, crashed, absent.
  kStale,
  kSimulatedNs,
  kFrequencyKhz,
  kCrashes,
  kTimeouts,
  kGaps,
  kFirstMetric = 16,
};
inline constexpr uint64_t kHeartbeatNs = 100'000'000;
using Words = std::array<uint64_t, kFirstMetric + kMaxMetrics>;

struct Page {
  uint32_t version;
  uint32_t metric_count;
  uint64_t sequence;
  Words words;
  char names[kMaxMetrics][64];  // Of the metrics, padded with NULs. They never change.
};
static_assert(offsetof(Page, words) == 16 && offsetof(Page, names) == 528 && sizeof(Page) <= 4096);

inline void Publish(Page& page, const Words& words) {
  const uint64_t sequence = page.sequence;
  __atomic_store_n(&page.sequence, sequence + 1, __ATOMIC_RELAXED);
  for (size_t i = 0; i < words.size(); ++i)
    __atomic_store_n(&page.words[i], words[i], __ATOMIC_RELEASE);
  __atomic_store_n(&page.sequence, sequence + 2, __ATOMIC_RELEASE);
}

// One word needs no lock.
inline uint64_t LoadWord(const Page& page, size_t word) {
  return __atomic_load_n(&page.words[word], __ATOMIC_ACQUIRE);
}

// False if the writer was at work meanwhile.
inline bool TryRead(const Page& page, Words& words) {
  const uint64_t before = __atomic_load_n(&page.sequence, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < words.size(); ++i) words[i] = LoadWord(page, i);
  return before % 2 == 0 && __atomic_load_n(&page.sequence, __ATOMIC_RELAXED) == before;
}

}  // namespace accelstat::mapped
