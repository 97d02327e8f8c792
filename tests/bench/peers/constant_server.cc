#include <fuse_lowlevel.h>

#include "tests/bench/peers/measure.h"

namespace accelstat {

// The least that a FUSE server can do for a file like ours: libfuse's own blocking loop, cached
// names and attributes, direct I/O, no flush. Any name is that one file.
void ServeConstant(const char* mount) {
  static constexpr auto kInfo = [](fuse_ino_t inode) {
    struct stat info {};
    info.st_ino = inode;
    info.st_mode = inode == FUSE_ROOT_ID ? S_IFDIR | 0555 : S_IFREG | 0444;
    return info;
  };
  fuse_lowlevel_ops operations{};
  operations.lookup = [](fuse_req_t request, fuse_ino_t, const char*) {
    const fuse_entry_param entry{
        .ino = 2, .attr = kInfo(2), .attr_timeout = 1e5, .entry_timeout = 1e5};
    fuse_reply_entry(request, &entry);
  };
  operations.getattr = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
    const struct stat info = kInfo(inode);
    fuse_reply_attr(request, &info, 1e5);
  };
  operations.open = [](fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
    file->direct_io = file->noflush = 1;
    fuse_reply_open(request, file);
  };
  operations.read = [](fuse_req_t request, fuse_ino_t, size_t, off_t offset, fuse_file_info*) {
    fuse_reply_buf(request, "123456789\n", offset == 0 ? 10 : 0);
  };
  char name[] = "constant";
  char* argv[] = {name};
  fuse_args args = FUSE_ARGS_INIT(1, argv);
  fuse_session* session = fuse_session_new(&args, &operations, sizeof operations, nullptr);
  _exit(fuse_session_mount(session, mount) == 0 ? fuse_session_loop(session) : 1);
}

}  // namespace accelstat
