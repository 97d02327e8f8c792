#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace accelstat {

// Keeps a reader's first warnings and counts the rest, since a bad file can have millions.
class WarningList {
 public:
  void Add(std::string warning) {
    if (++count_ <= kMaxShown) shown_.push_back(std::move(warning));
  }

  // `place` goes before the count of the rest.
  std::vector<std::string> Take(std::string_view place = "") && {
    if (count_ > kMaxShown)
      shown_.push_back(fmt::format("{}{} more warnings", place, count_ - kMaxShown));
    return std::move(shown_);
  }

 private:
  static constexpr size_t kMaxShown = 20;

  std::vector<std::string> shown_;
  size_t count_ = 0;
};

}  // namespace accelstat
