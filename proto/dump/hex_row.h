// One line of a hex dump:  [prefix] [offset or address] groups of digits [ASCII column]
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/abi/usage_buffer.h"

namespace accelstat {

struct HexRow {
  std::string_view prefix;
  std::optional<uint64_t> label;  // The offset or address.
  size_t label_digits = 0;
  bool colon = false;          // After the label: xxd and the kernel, but not hexdump.
  std::vector<uint8_t> bytes;  // In the order printed.
  size_t group = 0;            // Bytes in the first group.
  bool damaged = false;        // Something other than an ASCII column follows `bytes`.
};

// Each of these overwrites `row` and says whether it found one.
bool ParseLabelledRow(std::string_view line, HexRow& row);
bool ParseRowAt(std::string_view line, size_t start, HexRow& row);
// A row with no label and an unknown prefix: it starts with a header or has a usual length.
bool FindUnlabelledRow(std::string_view line, HexRow& row);

// Whether the row starts with a header, in either byte order.
bool RowStartsBuffer(const HexRow& row);

// Whether `text`, which is no good row, was one of `group`-byte groups before it was damaged.
bool ResemblesRow(std::string_view text, size_t group);

void ReverseGroups(std::span<uint8_t> bytes, size_t group);

// What the lines of one dump start with, apart from times, dates and other numbers.
class LinePrefix {
 public:
  LinePrefix() = default;
  explicit LinePrefix(std::string_view prefix);

  // Where the prefix ends in `line`, if it has it.
  std::optional<size_t> Match(std::string_view line) const;

 private:
  std::string fixed_;
  size_t last_digits_ = 0;  // After the last fixed character.
};

}  // namespace accelstat
