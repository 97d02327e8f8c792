#pragma once

#include <sys/inotify.h>

#include <map>

#include "daemon/loop.h"
#include "driver/files/tree.h"
#include "proto/base/fd.h"

namespace accelstat {

// Tells what others do to a plain tree.
class WriteWatch {
 public:
  // kGone: removed, moved away or replaced. For the root, the marker has gone or events were lost.
  enum class Change : uint8_t { kWritten, kGone };
  using OnChange = std::function<void(ino_t node, Change)>;

  // The tree must outlive it.
  WriteWatch(Loop& loop, const Tree& tree, OnChange on_change)
      : tree_(tree), on_change_(std::move(on_change)), readable_(loop, [this] { Read(); }) {}

  // The tree must be on disk, at `path`.
  absl::Status Start(const std::string& path);
  // Also watches the folders that have been made again since.
  absl::Status WatchFolders();
  // Closing inotify waits until the kernel has freed its watches, so this lets that begin early.
  void Stop();
  // Reports all that has happened until now.
  void Read();

 private:
  // The node that someone else has changed, or 0.
  ino_t NodeOf(const inotify_event& event);

  std::string path_;
  uint32_t own_move_ = 0;  // inotify's cookie for the daemon's latest rename.
  const Tree& tree_;
  OnChange on_change_;
  Fd inotify_;
  std::map<int, ino_t> folders_;  // By inotify's number.
  ReadWatch readable_;
};

}  // namespace accelstat
