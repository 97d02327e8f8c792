#include "daemon/fuse/operations.h"

#include <fcntl.h>

#include <climits>

#include "proto/base/usdt.h"

namespace accelstat {
namespace {

constexpr double kCacheSeconds = 86'400;

FileSystem& Fs(fuse_req_t request) { return *static_cast<FileSystem*>(fuse_req_userdata(request)); }

void OnInit(void*, fuse_conn_info* connection) {
  // Without automatic invalidation the kernel has no reason to ask for a file's size on a read.
  connection->want &= ~static_cast<unsigned>(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
  connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
  connection->max_write = 128 << 10;
}

void OnLookup(fuse_req_t request, fuse_ino_t folder, const char* name) {
  fuse_entry_param entry{.ino = Fs(request).tree.Find(folder, name),
                         .attr_timeout = kCacheSeconds,
                         .entry_timeout = kCacheSeconds};
  if (entry.ino == 0) return (void)fuse_reply_err(request, ENOENT);
  entry.attr = Fs(request).tree.Stat(entry.ino);
  fuse_reply_entry(request, &entry);
}

void OnGetattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
  const struct stat info = Fs(request).tree.Stat(inode);
  fuse_reply_attr(request, &info, kCacheSeconds);
}

// Truncating and touching succeed and change nothing, so that `>` and tee work.
void OnSetattr(fuse_req_t request, fuse_ino_t inode, struct stat*, int fields, fuse_file_info*) {
  if ((fields & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) != 0) {
    return (void)fuse_reply_err(request, EPERM);
  }
  OnGetattr(request, inode, nullptr);
}

void OnReadlink(fuse_req_t request, fuse_ino_t) {
  fuse_reply_readlink(request, Tree::kLinkTarget.data());
}

void OnReaddir(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info*) {
  const Tree& tree = Fs(request).tree;
  const Tree::Node& folder = tree.at(inode);
  std::vector<char> reply(size);
  size_t used = 0;
  for (auto i = static_cast<size_t>(offset); i < folder.children.size() + 2; ++i) {
    const ino_t entry = i == 0 ? inode : i == 1 ? folder.parent : folder.children[i - 2];
    const char* name = i == 0 ? "." : i == 1 ? ".." : tree.at(entry).name.c_str();
    const struct stat info = tree.Stat(entry);
    const size_t needed = fuse_add_direntry(request, reply.data() + used, size - used, name, &info,
                                            static_cast<off_t>(i + 1));
    if (needed > size - used) break;
    used += needed;
  }
  fuse_reply_buf(request, reply.data(), used);
}

void OnOpen(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  FileSystem& fs = Fs(request);
  const uid_t uid = fuse_req_ctx(request)->uid;
  // The kernel has checked the mode. But it lets root write anything, and the files' group means
  // something only if it is the admin group.
  const bool may_write =
      fs.tree.at(inode).attribute->clear && (fs.admins.group || fs.admins.Include(uid, {}));
  if ((file->flags & O_ACCMODE) != O_RDONLY && !may_write) {
    return (void)fuse_reply_err(request, EACCES);
  }
  const uint64_t handle = file->fh = fs.files.Open(uid);
  file->direct_io = 1;
  file->noflush = 1;
  if (fuse_reply_open(request, file) != 0) fs.files.Close(handle);
}

void OnRelease(fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
  Fs(request).files.Close(file->fh);
  fuse_reply_err(request, 0);
}

// Groups are looked up only where they matter, since that reads /proc.
Viewer ViewerOf(fuse_req_t request, const Attribute& attribute) {
  const Admins& admins = Fs(request).admins;
  const fuse_ctx& caller = *fuse_req_ctx(request);
  Viewer viewer{caller.uid, admins.Include(caller.uid, {&caller.gid, 1})};
  if (viewer.admin || !attribute.show_to || !admins.group) return viewer;
  std::vector<gid_t> groups(NGROUPS_MAX);
  groups.resize(
      static_cast<size_t>(std::max(0, fuse_req_getgroups(request, NGROUPS_MAX, groups.data()))));
  viewer.admin = admins.Include(caller.uid, groups);
  return viewer;
}

void ReplyWithPart(fuse_req_t request, std::string_view text, size_t size, off_t offset) {
  const std::string_view part =
      text.substr(std::min(static_cast<size_t>(offset), text.size()), size);
  fuse_reply_buf(request, part.data(), part.size());
}

void OnRead(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info* file) {
  FileSystem& fs = Fs(request);
  const std::string* held = fs.files.Held(file->fh);
  if (held != nullptr && offset != 0) return ReplyWithPart(request, *held, size, offset);
  const Tree::Node& node = fs.tree.at(inode);
  ACCEL_PROBE(file_read_start, request, fuse_req_ctx(request)->uid, node.name.c_str());
  // Whether or not the firmware answers, the reader gets the latest totals.
  node.device->Refresh(node.attribute->freshness, [&fs, &node, request, size, offset,
                                                   handle = file->fh](const absl::Status&) {
    const OpenFiles::Text text = node.attribute->Text(ViewerOf(request, *node.attribute));
    ACCEL_PROBE(file_read_done, request, fuse_req_ctx(request)->uid, text->size());
    if (!fs.files.Hold(handle, text)) {
      return (void)fuse_reply_err(request, ENOMEM);
    }
    node.device->NoteRead(*node.attribute);
    ReplyWithPart(request, *text, size, offset);
  });
}

void OnWrite(fuse_req_t request, fuse_ino_t inode, const char*, size_t size, off_t,
             fuse_file_info*) {
  const Tree::Node& node = Fs(request).tree.at(inode);
  node.device->Clear(*node.attribute, [request, size] { fuse_reply_write(request, size); });
}

template <int kError, typename... Arguments>
void Refuse(fuse_req_t request, Arguments...) {
  fuse_reply_err(request, kError);
}

}  // namespace

fuse_lowlevel_ops FileSystemOperations() {
  fuse_lowlevel_ops operations{};
  operations.init = OnInit;
  operations.lookup = OnLookup;
  operations.getattr = OnGetattr;
  operations.setattr = OnSetattr;
  operations.readlink = OnReadlink;
  operations.readdir = OnReaddir;
  operations.open = OnOpen;
  operations.release = OnRelease;
  operations.read = OnRead;
  operations.write = OnWrite;
  // The errors are those of sysfs.
  operations.create = Refuse<EACCES>;
  operations.mknod = Refuse<EPERM>;
  operations.mkdir = Refuse<EPERM>;
  operations.symlink = Refuse<EPERM>;
  operations.link = Refuse<EPERM>;
  operations.rename = Refuse<EPERM>;
  operations.unlink = Refuse<EPERM>;
  operations.rmdir = Refuse<EPERM>;
  return operations;
}

}  // namespace accelstat
