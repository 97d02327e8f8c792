#include "daemon/faces/plain/write_watch.h"

#include <sys/inotify.h>

#include <set>

namespace accelstat {

absl::Status WriteWatch::Start(const std::string& path) {
  inotify_.Reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!inotify_) return SystemError("inotify");
  readable_.Start(inotify_.get());
  std::set<ino_t> folders;
  for (ino_t node = Tree::kRoot; node < tree_.end(); ++node) {
    if (tree_.at(node).attribute != nullptr) folders.insert(tree_.at(node).parent);
  }
  for (const ino_t folder : folders) {
    const int number =
        inotify_add_watch(inotify_.get(), (path + "/" + tree_.PathOf(folder)).c_str(),
                          IN_MODIFY | IN_DELETE | IN_MOVED_FROM | IN_DONT_FOLLOW | IN_ONLYDIR);
    if (number < 0) return SystemError("inotify");
    folders_[number] = folder;
  }
  return absl::OkStatus();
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
      const auto folder = folders_.find(event.wd);
      const ino_t file =
          folder != folders_.end() && event.len > 0 ? tree_.Find(folder->second, event.name) : 0;
      if (file == 0 || tree_.at(file).attribute == nullptr) continue;
      changes.emplace(file, (event.mask & IN_MODIFY) != 0 ? Change::kWritten : Change::kGone);
    }
  }
  for (const auto& [file, change] : changes) on_change_(file, change);
}

}  // namespace accelstat
