#include <fcntl.h>
#include <poll.h>

#include "daemon/faces/fuse/reading.h"

namespace accelstat {
namespace {

constexpr double kCacheSeconds = 86'400;
// The size of an inode that has no text yet. With 0, sendfile would take the file for empty.
constexpr size_t kUnknownSize = kPageBytes;

FileSystem& Fs(fuse_req_t request) { return *static_cast<FileSystem*>(fuse_req_userdata(request)); }

void OnInit(void*, fuse_conn_info* connection) {
  // Without automatic invalidation the kernel has no reason to ask for a file's size on a read.
  // An atomic O_TRUNC would set the size to 0 under the inode's readers.
  connection->want &= ~static_cast<unsigned>(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ |
                                             FUSE_CAP_ATOMIC_O_TRUNC);
  connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
  connection->max_write = 128 << 10;
}

struct stat InodeStat(const FileSystem& fs, fuse_ino_t inode) {
  return fs.Stat(Inodes::NodeOf(inode), fs.inodes.Size(inode).value_or(kUnknownSize));
}

// Never waits for a turn or for the firmware, since the kernel may hold the folder's lock.
void OnLookup(fuse_req_t request, fuse_ino_t folder, const char* name) {
  FileSystem& fs = Fs(request);
  const ino_t node = fs.tree.Find(folder, name);
  if (node == 0) return (void)fuse_reply_err(request, ENOENT);
  const Call call(request, node);
  fuse_entry_param entry{.ino = fs.inodes.Latest(node),
                         .attr_timeout = call.node().attribute != nullptr ? 0 : kCacheSeconds,
                         .entry_timeout = call.node().per_viewer() ? 0 : kCacheSeconds};
  if (Promise* promise = call.promise(); promise != nullptr && promise->reopening) {
    if (const Text text = promise->seen.text())
      entry.ino = promise->inode = fs.inodes.For(node, text);
  }
  entry.attr = InodeStat(fs, entry.ino);
  fuse_reply_entry(request, &entry);
}

void OnGetattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  const Call call(request, inode);
  if (call.node().attribute != nullptr) return StatFile(call, file != nullptr);
  const struct stat info = InodeStat(call.fs(), inode);
  fuse_reply_attr(request, &info, kCacheSeconds);
}

// Truncating and touching succeed and change nothing, so that `>` and tee work.
void OnSetattr(fuse_req_t request, fuse_ino_t inode, struct stat*, int fields, fuse_file_info*) {
  const Call call(request, inode);
  if ((fields & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)) != 0) {
    return call.Refuse(EPERM);
  }
  if (!call.IsAdmin()) return call.Refuse(EACCES);
  const struct stat info = InodeStat(call.fs(), inode);
  fuse_reply_attr(request, &info, 0);
}

// Permissions are checked here: to check them itself, the kernel would stat a file at each open.
void OnAccess(fuse_req_t request, fuse_ino_t inode, int mask) {
  const Call call(request, inode);
  const bool refused = ((mask & W_OK) != 0 && !call.MayWrite()) ||
                       ((mask & X_OK) != 0 && call.node().attribute != nullptr);
  fuse_reply_err(request, refused ? EACCES : 0);
}

void OnReadlink(fuse_req_t request, fuse_ino_t inode) {
  fuse_reply_readlink(request, Fs(request).tree.at(inode).target.c_str());
}

void OnReaddir(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info*) {
  const Tree& tree = Fs(request).tree;
  const Tree::Node& folder = tree.at(inode);
  std::vector<char> reply(size);
  size_t used = 0;
  for (auto i = static_cast<size_t>(offset); i < folder.children.size() + 2; ++i) {
    const ino_t entry = i == 0 ? inode : i == 1 ? folder.parent : folder.children[i - 2];
    const char* name = i == 0 ? "." : i == 1 ? ".." : tree.at(entry).name.c_str();
    const struct stat info = Fs(request).Stat(entry, 0);
    const size_t needed = fuse_add_direntry(request, reply.data() + used, size - used, name, &info,
                                            static_cast<off_t>(i + 1));
    if (needed > size - used) break;
    used += needed;
  }
  fuse_reply_buf(request, reply.data(), used);
}

void OnOpen(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  const Call call(request, inode);
  const int mode = file->flags & O_ACCMODE;
  if (mode != O_RDONLY && !call.MayWrite()) return call.Refuse(EACCES);
  if (mode == O_WRONLY) return AcceptOpen(call, *file, {});
  OpenForReading(call, *file);
}

void OnRelease(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  Fs(request).pollers.Remove({inode, file->fh});
  Fs(request).files.erase({inode, file->fh});
  fuse_reply_err(request, 0);
}

void OnRead(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info* file) {
  ReadPart(Call(request, inode), size, static_cast<size_t>(offset), *file);
}

// As in sysfs, a file can always be read, and a change is an exceptional condition.
void OnPoll(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file, fuse_pollhandle* handle) {
  const Call call(request, inode);
  call.fs().services.turns.Run(call.budget(), [call, key = Pollers::Key(inode, file->fh), handle] {
    const Viewer viewer = call.viewer();
    const bool changed =
        Pollers::HasChanged(call.fs().files.at(key).text(), *call.node().attribute, viewer);
    if (handle != nullptr) call.fs().pollers.Add(key, call.node(), viewer, handle);
    fuse_reply_poll(call.request(),
                    POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM | (changed ? POLLPRI | POLLERR : 0));
  });
}

void OnWrite(fuse_req_t request, fuse_ino_t inode, const char*, size_t size, off_t,
             fuse_file_info*) {
  const Call call(request, inode);
  call.node().device->Clear(*call.node().attribute, [call, size] {
    call.fs().inodes.Spoil(call.inode());
    call.budget().NoteChange();
    call.fs().pollers.Check(*call.node().device);
    fuse_reply_write(call.request(), size);
  });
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
  operations.access = OnAccess;
  operations.readlink = OnReadlink;
  operations.readdir = OnReaddir;
  operations.open = OnOpen;
  operations.release = OnRelease;
  operations.read = OnRead;
  operations.poll = OnPoll;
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
