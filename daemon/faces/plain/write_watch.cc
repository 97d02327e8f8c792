#include "daemon/faces/plain/write_watch.h"

#include <set>

#include "daemon/faces/plain/tree_folder.h"

namespace accelstat {

absl::Status WriteWatch::Start(const std::string& path) {
  inotify_.Reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!inotify_) return SystemError("inotify");
  readable_.Start(inotify_.get());
  path_ = path;
  return WatchFolders();
}

absl::Status WriteWatch::WatchFolders() {
  absl::Status status;
  for (ino_t folder = Tree::kRoot; folder < tree_.end(); ++folder) {
    if (!S_ISDIR(tree_.at(folder).mode)) continue;
    const int number =
        inotify_add_watch(inotify_.get(), (path_ + "/" + tree_.PathOf(folder)).c_str(),
                          IN_MODIFY | IN_DELETE | IN_MOVE | IN_DONT_FOLLOW | IN_ONLYDIR);
    if (number >= 0) {
      folders_[number] = folder;
    } else {
      status.Update(SystemError("inotify"));
    }
  }
  return status;
}

void WriteWatch::Stop() {
  for (const auto& [number, folder] : folders_) inotify_rm_watch(inotify_.get(), number);
}

ino_t WriteWatch::NodeOf(const inotify_event& event) {
  if ((event.mask & IN_Q_OVERFLOW) != 0) return Tree::kRoot;
  if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
  const auto folder = folders_.find(event.wd);
  if (folder == folders_.end() || event.len == 0) return 0;
  const std::string_view name = event.name;
  if (folder->second == Tree::kRoot) {
    if (name == TreeFolder::kMarkerName) return (event.mask & IN_MODIFY) != 0 ? 0 : Tree::kRoot;
    if (name == TreeFolder::kDraftName && event.cookie != 0) own_move_ = event.cookie;
  }
  if (event.cookie != 0 && event.cookie == own_move_) return 0;
  return tree_.Find(folder->second, name);
}

void WriteWatch::Read() {
  // Enough for the kernel's whole queue. A writer that keeps it full must not keep the loop here.
  constexpr int kMostReads = 64;
  alignas(inotify_event) char events[16 << 10];
  std::set<std::pair<ino_t, Change>> changes;
  for (int reads = 0; reads < kMostReads; ++reads) {
    const ssize_t bytes = read(inotify_.get(), events, sizeof events);
    if (bytes <= 0) break;
    for (const char* at = events; at < events + bytes;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(at);
      at += sizeof event + event.len;
      if (const ino_t node = NodeOf(event))
        changes.emplace(node, (event.mask & IN_MODIFY) != 0 ? Change::kWritten : Change::kGone);
    }
  }
  for (const auto& [node, change] : changes) on_change_(node, change);
}

}  // namespace accelstat
