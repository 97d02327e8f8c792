// What the mount answers to each request of the kernel.
#pragma once

#include <fuse_lowlevel.h>

#include "daemon/fuse/open_files.h"
#include "daemon/fuse/tree.h"

namespace accelstat {

// The session's user data.
struct FileSystem {
  Tree tree;
  Admins admins;
  OpenFiles files;
};

fuse_lowlevel_ops FileSystemOperations();

}  // namespace accelstat
