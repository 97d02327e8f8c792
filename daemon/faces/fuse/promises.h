// tar and similar programs ask for a file's size and then read exactly that much, which would cut a
// text that has grown in between. So for a short time such a reader gets the earlier text.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "daemon/faces/long_texts.h"
#include "daemon/loop.h"
#include "driver/runtime/budget.h"

namespace accelstat {

inline constexpr size_t kPageBytes = 4096;

// A text as a user saw it at some moment. It does not keep the text in memory.
class Seen {
 public:
  Seen() = default;
  Seen(const Text& text, const Budget& budget)
      : text_(text), at_(Clock::now()), changes_(budget.changes()) {}

  Text text() const { return text_.lock(); }
  Clock::duration age() const { return Clock::now() - at_; }
  // The text; null if it is older than `patience`, or the user has since made a change.
  Text Within(Clock::duration patience, const Budget& budget) const {
    return changes_ == budget.changes() && age() < patience ? text() : nullptr;
  }

 private:
  std::weak_ptr<const std::string> text_;
  Clock::time_point at_;
  uint64_t changes_ = 0;
};

// The text that a thread's next open of a file should get.
struct Promise {
  Seen seen;
  bool size_told = false;
  // The open got ESTALE, and the kernel is about to retry it with the inode from a new lookup.
  bool reopening = false;
  uint64_t inode = 0;

  Text short_text;
  Lease lease;
};

// The promises of one mount, each charged to its user's budget. A timer drops the old ones.
class Promises {
 public:
  using Key = std::tuple<uid_t, pid_t, ino_t>;  // A thread and a node.
  static constexpr Clock::duration kKeptFor = std::chrono::seconds(1);

  explicit Promises(Loop& loop) : timer_(loop) {}

  // The pointer is good until the next Make.
  Promise* Find(const Key& key);
  // Promises `text` from now on, and keeps it in memory. An earlier promise's flags stay.
  Promise& Make(const Key& key, Budget& budget, const Text& text);
  // Keeps a text of over one page alive for a while, in a list of bounded size.
  void KeepIfLong(const Text& text);

 private:
  void SweepSoon();
  void Sweep();

  absl::flat_hash_map<Key, Promise> promises_;
  std::deque<std::pair<Clock::time_point, Text>> long_texts_;
  size_t long_bytes_ = 0;
  Timer timer_;
  bool sweep_due_ = false;
};

}  // namespace accelstat
