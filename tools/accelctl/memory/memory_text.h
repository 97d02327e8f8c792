// Memory views as text for a terminal.
#pragma once

#include <string>
#include <vector>

#include "accel/v1/accel.pb.h"

namespace accelstat {

// "512 B", "1.5 KiB".
std::string BinarySize(uint64_t bytes);

// A row for each pool.
std::string PoolsText(const std::vector<accel::v1::MemoryView>& views);
// The figures, the picture and the holders. The view must have its blocks.
std::string PoolText(const accel::v1::MemoryView& view);
std::string BlocksText(const accel::v1::MemoryView& view);

// One bank in `cells` equal parts: '#' is all allocated, '+' partly and '.' not at all.
std::string AddressCells(const accel::v1::MemoryView& view, uint64_t cells);

}  // namespace accelstat
