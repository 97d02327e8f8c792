#pragma once

#include <fuse_lowlevel.h>

#include "daemon/faces/fuse/open_files.h"
#include "driver/files/tree.h"

namespace accelstat {

// Those who wait in poll() for an open file to change. While there are none, this does nothing.
class Pollers {
 public:
  using Key = OpenFiles::key_type;

  explicit Pollers(Loop& loop) : timer_(loop) {}

  // Whether the file now has another text than `seen`.
  static bool HasChanged(const Text& seen, const Attribute& file, const Viewer& viewer);
  // Takes `handle`, and wakes the kernel through it at each change until the file is closed. An
  // edge-triggered epoll would not ask again.
  void Add(const Key& key, const Tree::Node& node, const Viewer& viewer, fuse_pollhandle* handle);
  void Remove(const Key& key) { waiting_.erase(key); }
  void Clear() { waiting_.clear(); }
  // Wakes those whose files on this device have changed.
  void Check(const Device& device);

 private:
  struct Poller {
    const Tree::Node* node;
    Viewer viewer;
    std::unique_ptr<fuse_pollhandle, void (*)(fuse_pollhandle*)> handle;
    size_t state;  // Of the file, when the kernel was last woken or last asked.
  };

  void AskDevices();

  std::map<Key, Poller> waiting_;
  Timer timer_;
  bool asking_ = false;
};

}  // namespace accelstat
