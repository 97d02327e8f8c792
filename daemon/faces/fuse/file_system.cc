#include "daemon/faces/fuse/file_system.h"

#include <climits>

namespace accelstat {

struct stat FileSystem::Stat(ino_t node, size_t file_size) const {
  const Tree::Node& own = tree.at(node);
  struct stat info {};
  info.st_ino = node;
  info.st_mode = own.mode;
  info.st_nlink = S_ISDIR(own.mode) ? 2 : 1;
  for (const ino_t child : own.children) info.st_nlink += S_ISDIR(tree.at(child).mode) ? 1 : 0;
  info.st_uid = services.admins.owner;
  info.st_gid = services.admins.group.value_or(own_group);
  if (S_ISREG(own.mode)) info.st_size = static_cast<off_t>(file_size);
  info.st_blocks = (info.st_size + 511) / 512;  // Else cp and tar would take it for a sparse file.
  if (S_ISLNK(own.mode)) info.st_size = std::ssize(own.target);
  info.st_atime = info.st_mtime = info.st_ctime = made_at;
  return info;
}

Call::Call(fuse_req_t request, fuse_ino_t inode)
    : request_(request),
      inode_(inode),
      budget_(fs().services.budgets.Of(fuse_req_ctx(request)->uid)) {}

// Supplementary groups are looked up last, since that reads /proc.
bool Call::IsAdmin() const {
  const Admins& admins = fs().services.admins;
  const fuse_ctx& caller = *fuse_req_ctx(request_);
  if (admins.Include(caller.uid, {&caller.gid, 1})) return true;
  if (!admins.group) return false;
  std::vector<gid_t> groups(NGROUPS_MAX);
  groups.resize(
      static_cast<size_t>(std::max(0, fuse_req_getgroups(request_, NGROUPS_MAX, groups.data()))));
  return admins.Include(caller.uid, groups);
}

bool Call::MayWrite() const {
  return node().attribute != nullptr && node().attribute->clear && IsAdmin();
}

}  // namespace accelstat
