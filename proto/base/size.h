#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace accelstat {

// The bytes in a size such as "4096", "512M", "8 MB" or "6.5 MiB", in any letter case. K, M, G and
// T are powers of 1024, however they are spelled. A number without a unit must be whole, and counts
// `bare_unit_bytes`. A fraction of a byte is dropped, and '_' may separate digits.
std::optional<uint64_t> ParseByteSize(std::string_view text, uint64_t bare_unit_bytes = 1);

}  // namespace accelstat
