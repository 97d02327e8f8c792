// One budget for each uid. Whatever a user can make the daemon hold or do draws on it, on any
// device and through any interface. All limits and prices are here, and docs/reference/budget.md
// explains them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "proto/base/status.h"
#include "proto/base/time.h"

namespace accelstat {

// Things whose number is limited, apart from the bytes that they cost.
enum class Item : uint8_t { kNone, kConnection, kContext, kBuffer, kJob, kCommand, kQuery };

struct Cost {
  uint64_t bytes = 0;
  Item item = Item::kNone;
  uint32_t device = 0;
  uint32_t count = 1;
};

namespace limit {

inline constexpr uint64_t kBytes = 96 << 20;
// A descriptor that a client passes takes a thread. ClientThreads counts those.
inline constexpr size_t kThreads = 128;
// While others are being served, a uid runs for one turn and then rests kRestFactor times as long.
inline constexpr auto kTurn = std::chrono::microseconds(250);
inline constexpr int kRestFactor = 3;

struct Count {
  uint32_t most;
  std::string_view of;
};
// Indexed by Item. At the limit, callers wait for the last two and are refused the others.
inline constexpr std::array<Count, 7> kCounts = {{{UINT32_MAX, ""},
                                                  {256, "connections"},
                                                  {64, "contexts on a device"},
                                                  {65'536, "buffers on a device"},
                                                  {1024, "jobs on a device"},
                                                  {2048, "unanswered commands on a device"},
                                                  {1, "page of a bill or backup being made"}}};

}  // namespace limit

// In bytes. Each covers the bookkeeping of both the daemon and the firmware.
namespace price {

inline constexpr uint64_t kConnection = 4 << 10;
inline constexpr uint64_t kOpenCall = 768;  // A watch, or a call that is answered later.
inline constexpr uint64_t kRecording = 4 << 10;
inline constexpr uint64_t kQuery = 3 << 20;  // A bill or a backup, until its last page.
inline constexpr uint64_t kOpenFile = 256;
inline constexpr uint64_t kContext = 192 << 10;  // With its last 1,024 results.
inline constexpr uint64_t kBuffer = 256;
inline constexpr uint64_t kProgram = 16 << 10;
inline constexpr uint64_t kNetwork = 768;
inline constexpr uint64_t kLayer = 96;
inline constexpr uint64_t kJob = 1 << 10;
inline constexpr uint64_t kProbeAction = 128;
inline constexpr uint64_t kProbeValue = 16;
inline constexpr uint64_t kDumpedValue = 64;  // As JSON, on its way to a dump file.

// Counted in commands: payloads cross the link one at a time, so one delays others like 128 do.
inline constexpr uint32_t kPayload = 128;

}  // namespace price

class Budget;

// A part of a budget, given back on destruction. It keeps the budget alive.
class Lease {
 public:
  Lease() = default;
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  // For memory that is already in use, so it never fails and may exceed the limit.
  void SetBytes(uint64_t bytes);

 private:
  friend class Budget;
  Lease(std::shared_ptr<Budget> budget, Cost cost) : budget_(std::move(budget)), cost_(cost) {}

  std::shared_ptr<Budget> budget_;
  Cost cost_;
};

// What one uid holds and how long it has run. Get it from Budgets, and use it only on the loop.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  explicit Budget(uid_t uid) : uid_(uid) {}

  uid_t uid() const { return uid_; }
  uint64_t bytes() const { return bytes_; }
  bool Affords(uint64_t bytes) const { return bytes == 0 || bytes_ + bytes <= limit::kBytes; }

  // kResourceExhausted, naming the limit, if the cost does not fit.
  absl::Status Check(const Cost& cost) const;
  absl::StatusOr<Lease> Take(const Cost& cost);
  // Like Take, but never fails. The caller must keep the total bounded.
  Lease Overdraw(const Cost& cost);
  // Like Take, for data that several answers may share: the uid pays once for each `data`. The
  // lease must not outlive that data.
  absl::StatusOr<std::shared_ptr<Lease>> Share(const void* data, uint64_t bytes);

  bool Spent(Item item, uint32_t device = 0) const;
  // Calls `wake`, from a lease's destructor, once use of `item` is down to half of its limit.
  void WhenFree(Item item, uint32_t device, std::function<void()> wake);

  // Whether the bytes held have fallen that far from their peak. If so, it resets the peak.
  bool HasShrunkBy(uint64_t bytes);

  // Time on the loop. A uid that has used up its turn may have another at rested_at().
  void ChargeTime(Clock::time_point start, Clock::time_point end, int rest_factor);
  bool HasTurn(Clock::time_point now) const;
  Clock::time_point rested_at() const { return rested_at_; }
  void ForgiveTime() { rested_at_ = {}; }

  // Call it when the uid is told of a change that it made, so that its later reads show it.
  void NoteChange() { ++changes_; }
  uint64_t changes() const { return changes_; }

 private:
  friend class Lease;
  struct Counter {
    uint32_t used = 0;
    std::vector<std::function<void()>> waiters;
  };

  uint32_t Used(Item item, uint32_t device) const;
  void GiveBack(const Cost& cost);

  uid_t uid_;
  uint64_t bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  absl::flat_hash_map<std::pair<Item, uint32_t>, Counter> counters_;
  absl::flat_hash_map<const void*, std::weak_ptr<Lease>> shared_;
  Clock::time_point rested_at_;
  uint64_t changes_ = 0;
};

// Every uid's budget. One that holds nothing and is not resting is eventually dropped.
class Budgets {
 public:
  std::shared_ptr<Budget> Of(uid_t uid);

 private:
  absl::flat_hash_map<uid_t, std::shared_ptr<Budget>> budgets_;
  size_t next_sweep_ = 0;
};

}  // namespace accelstat
