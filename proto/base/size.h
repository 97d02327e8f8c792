#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/base/status.h"

namespace accelstat {

// The bytes in a size such as "4096", "512M", "8 MB" or "6.5 MiB", in any letter case. K, M, G and
// T are powers of 1024, however they are spelled. A number without a unit must be whole, and counts
// `bare_unit_bytes`. A fraction of a byte is dropped, and '_' may separate digits.
std::optional<uint64_t> ParseByteSize(std::string_view text, uint64_t bare_unit_bytes = 1);
absl::StatusOr<uint64_t> ParseBytesWithin(std::string_view text, uint64_t least, uint64_t most);

inline constexpr uint32_t kLeastKhz = 10'000, kMostKhz = 10'000'000;
// A chip's clock, such as "800 MHz" or "1.066GHz", in whole kHz within those limits. A number
// without a unit must be whole, and counts kHz.
std::optional<uint32_t> ParseKhz(std::string_view text);

}  // namespace accelstat
