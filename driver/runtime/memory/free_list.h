#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "driver/report/identity.h"
#include "driver/runtime/memory/hole_tree.h"

namespace accelstat {

enum class FitPolicy : uint8_t {
  kFirst,  // The lowest hole that fits, or top-down the highest.
  kBest,   // The same, within the smallest size class that has a fit.
};

struct BlockRow {
  uint64_t address = 0;
  uint64_t size = 0;
  bool allocated = false;
  Owner owner;
};

// The address space of one bank, from 0. Each size class keeps its holes in a tree, and hash maps
// find a freed block and its neighbours, so no operation but Blocks walks the blocks.
class FreeList {
 public:
  // `alignment` is above 0, and `size` is cut down to a multiple of it.
  FreeList(uint64_t size, uint64_t minimum_block, uint64_t alignment);

  // The size of the block that holds `bytes`; UINT64_MAX if that overflows.
  uint64_t BlockSize(uint64_t bytes) const;

  // The block's address, or nothing if no hole fits.
  std::optional<uint64_t> Allocate(uint64_t bytes, Direction direction, FitPolicy policy,
                                   const Owner& owner = {});
  // False unless `address` is aligned and the whole range is free.
  [[nodiscard]] bool AllocateAt(uint64_t address, uint64_t bytes, const Owner& owner = {});
  // Returns the freed block, or nothing if `context` has no block that starts at `address`.
  [[nodiscard]] std::optional<BlockRow> Free(uint64_t address, uint64_t context = 0);

  uint64_t size() const { return size_; }
  uint64_t allocated_bytes() const { return allocated_bytes_; }
  uint64_t free_bytes() const { return size_ - allocated_bytes_; }
  uint64_t LargestHole() const;
  // By address, holes included.
  std::vector<BlockRow> Blocks() const;

 private:
  struct Allocation {
    uint64_t size;
    Owner owner;
  };

  size_t SizeClass(uint64_t size) const;
  std::optional<Hole> ChooseHole(uint64_t size, Direction direction, FitPolicy policy) const;
  void Carve(Hole hole, uint64_t address, const Allocation& allocation);
  void AddHole(Hole hole);
  void RemoveHole(Hole hole);

  uint64_t size_;
  uint64_t minimum_block_;
  uint64_t alignment_;
  uint64_t allocated_bytes_ = 0;
  std::vector<HoleTree> classes_;
  absl::flat_hash_map<uint64_t, Allocation> allocations_;
  absl::flat_hash_map<uint64_t, uint64_t> hole_size_by_start_;
  absl::flat_hash_map<uint64_t, uint64_t> hole_size_by_end_;
};

}  // namespace accelstat
