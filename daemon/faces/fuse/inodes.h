#pragma once

#include "daemon/faces/fuse/promises.h"
#include "driver/files/tree.h"

namespace accelstat {

// Gives each version of a file's text its own inode.
//
// mmap reads through an inode's page cache and stops at its size; on many kernels from 6.5 on, so
// do sendfile and splice. Readers that shared an inode would cut and mix each other's texts. So an
// inode keeps its size. An open that finds another text gets ESTALE, which makes the kernel look
// the name up again. Programs see none of this: st_ino stays that of the node.
class Inodes {
 public:
  // An inode's id holds, from the low bits up: its node, one bit that is set for an empty text, and
  // a serial number.
  static ino_t NodeOf(uint64_t id) { return id & ((uint64_t{1} << kNodeBits) - 1); }
  static bool WasEmpty(uint64_t id) { return (id >> kNodeBits & 1) != 0; }

  explicit Inodes(const Tree& tree) : tree_(tree) {}

  // The inode for a lookup that does not know the text. Never one that holds a user's own view.
  uint64_t Latest(ino_t node) const;
  // The node's latest inode if `text` fits it, or else a new one.
  uint64_t For(ino_t node, const Text& text);

  bool Fits(uint64_t id, const Text& text) const;
  // The size that the kernel has for the inode. Empty if it is spoiled or has been replaced.
  std::optional<size_t> Size(uint64_t id) const;
  // Stops the inode from being reused, because the kernel may have changed its size.
  void Spoil(uint64_t id);

 private:
  static constexpr int kNodeBits = 20;
  struct Inode {
    uint64_t id = 0;
    size_t size = 0;
    std::weak_ptr<const std::string> text;
    bool spoiled = false;
  };

  const Inode* IfLatest(uint64_t id) const;

  const Tree& tree_;
  absl::flat_hash_map<ino_t, Inode> latest_;
  uint64_t made_ = 0;
};

}  // namespace accelstat
