#pragma once

#include <map>

#include "daemon/loop.h"
#include "driver/files/tree.h"
#include "proto/base/fd.h"

namespace accelstat {

// Tells what others do to a plain tree's files. The daemon itself only moves files into the
// folders, which it does not report.
class WriteWatch {
 public:
  enum class Change : uint8_t { kWritten, kGone };
  using OnChange = std::function<void(ino_t file, Change)>;

  // The tree must outlive it.
  WriteWatch(Loop& loop, const Tree& tree, OnChange on_change)
      : tree_(tree), on_change_(std::move(on_change)), readable_(loop, [this] { Read(); }) {}

  // The tree must be on disk, at `path`.
  absl::Status Start(const std::string& path);
  // Reports all that has happened until now.
  void Read();

 private:
  const Tree& tree_;
  OnChange on_change_;
  Fd inotify_;
  std::map<int, ino_t> folders_;  // By inotify's number.
  ReadWatch readable_;
};

}  // namespace accelstat
