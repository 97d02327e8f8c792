#pragma once

#include <fuse_lowlevel.h>

#include "daemon/faces/fuse/inodes.h"
#include "daemon/faces/fuse/open_files.h"
#include "daemon/faces/fuse/pollers.h"
#include "daemon/services.h"

namespace accelstat {

// The state that the mount's operations share. The Mount owns it; `services` must outlive it.
struct FileSystem {
  explicit FileSystem(const Services& given)
      : services(given), tree(given.devices), promises(given.loop) {}

  struct stat Stat(ino_t node, size_t file_size) const;

  const Services& services;
  fuse_session* session = nullptr;
  Tree tree;
  Inodes inodes{tree};
  Promises promises;
  OpenFiles files;
  Pollers pollers{services.loop};
  gid_t own_group = getegid();
  time_t made_at = time(nullptr);
  uint64_t last_handle = 0;

  struct Rendering {
    std::weak_ptr<const std::string> text;
    Clock::time_point at;
  };
  absl::flat_hash_map<const Attribute*, Rendering> rendered;  // Each long file's last text.
};

// One kernel request about an inode, and its caller. Its copies are valid until it is answered.
class Call {
 public:
  Call(fuse_req_t request, fuse_ino_t inode);

  fuse_req_t request() const { return request_; }
  fuse_ino_t inode() const { return inode_; }
  FileSystem& fs() const { return *static_cast<FileSystem*>(fuse_req_userdata(request_)); }
  const Tree::Node& node() const { return fs().tree.at(Inodes::NodeOf(inode_)); }
  Budget& budget() const { return *budget_; }
  // 0 for a caller outside the daemon's pid namespace.
  pid_t thread() const { return fuse_req_ctx(request_)->pid; }
  Promises::Key key() const { return {budget_->uid(), thread(), Inodes::NodeOf(inode_)}; }
  Promise* promise() const { return fs().promises.Find(key()); }

  bool IsAdmin() const;
  Viewer viewer() const { return {budget_->uid(), node().per_viewer() && IsAdmin()}; }
  bool MayWrite() const;
  void Refuse(int error) const { fuse_reply_err(request_, error); }

 private:
  fuse_req_t request_;
  fuse_ino_t inode_;
  std::shared_ptr<Budget> budget_;
};

// The handlers of the kernel's requests. The session's user data must be a FileSystem.
fuse_lowlevel_ops FileSystemOperations();

}  // namespace accelstat
