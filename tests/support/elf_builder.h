// Synthetic AI Engine ELFs, written field by field so that they owe nothing to the reader.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace accelstat {

struct AieSegment {
  uint32_t address = 0;
  uint32_t size = 0;
  std::optional<uint32_t> file_size = {};  // Default: all of `size`.
  uint32_t type = 1;                       // PT_LOAD
};

struct AieSymbol {
  std::string name;
  uint32_t address = 0;
  uint32_t size = 0;
  uint8_t type = 2;  // STT_FUNC
};

struct AieElfOptions {
  uint16_t machine = 264;
  uint32_t flags = 2;  // AIE2
  uint32_t table_offset = 52;
  std::vector<AieSymbol> symbols = {};  // Without any, the file has no sections.
};

inline std::string BuildAieElf(const std::vector<AieSegment>& segments,
                               const AieElfOptions& options = {}) {
  const auto fields = [](int width, std::initializer_list<uint64_t> values) {
    std::string bytes;
    for (const uint64_t value : values) {
      for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
    }
    return bytes;
  };
  const size_t body_at = options.table_offset + 32 * segments.size();
  std::string table, body;
  for (const AieSegment& segment : segments) {
    const uint32_t stored = segment.file_size.value_or(segment.size);
    // The virtual address and the flags are zero: the loader reads neither.
    table += fields(
        4, {segment.type, body_at + body.size(), 0, segment.address, stored, segment.size, 0, 1});
    body.append(stored, '\x01');
  }
  size_t sections_at = 0;
  if (!options.symbols.empty()) {
    std::string symbols(16, '\0'), names(1, '\0');
    for (const AieSymbol& symbol : options.symbols) {
      symbols += fields(4, {names.size(), symbol.address, symbol.size}) +
                 fields(1, {0x10U | symbol.type, 0}) + fields(2, {0xFFF1});  // Global, absolute.
      names += symbol.name + '\0';
    }
    const size_t symbols_at = body_at + body.size();
    sections_at = symbols_at + symbols.size() + names.size();
    body += symbols + names + std::string(40, '\0') +
            fields(4, {0, 2, 0, 0, symbols_at, symbols.size(), 2, 1, 1, 16}) +
            fields(4, {0, 3, 0, 0, symbols_at + symbols.size(), names.size(), 0, 0, 1, 0});
  }
  std::string elf = "\177ELF\1\1\1";
  elf.resize(16);
  elf += fields(2, {2, options.machine}) +
         fields(4, {1, 0, options.table_offset, sections_at, options.flags}) +
         fields(2, {52, 32, segments.size(), 40, sections_at == 0 ? 0U : 3U, 0});
  elf.resize(options.table_offset);
  return elf + table + body;
}

// One code segment, from address 0.
inline std::string AieElfEndingAt(uint32_t end) { return BuildAieElf({{0, end}}); }

}  // namespace accelstat
