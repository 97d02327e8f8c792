// AMD's control-trace language, parsed. Its Python is recognised, and never run.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat::ct {

inline constexpr size_t kMaxLineBytes = 1 << 20;
inline constexpr size_t kMaxNameBytes = 255;  // Of a file or a variable.
inline constexpr uint32_t kMaxArraySize = 65'536;
// After the headers' lists are expanded.
inline constexpr uint64_t kMaxProbes = 131'072;
inline constexpr uint64_t kMaxStatements = 1'048'576;

// Two statements that are not calls.
inline constexpr std::string_view kPython = "Python";
inline constexpr std::string_view kBuffer = "buffers";

struct Statement {
  size_t line = 0;
  std::string_view action;  // A name with static storage: "read_reg", kPython.
  std::string variable;     // Empty unless there is a result.
  uint32_t array_size = 0;
  std::vector<uint32_t> numbers;  // The arguments that are numbers.
  bool takes_address = false;     // HIGH(&buffer) or LOW(&buffer).
};

enum class ProbeType : uint8_t { kBegin, kLine, kAnnotation, kTracepoint, kProfile, kEnd };

struct Range {
  uint32_t first = 0;
  uint32_t last = 0;
};

struct Clause {
  size_t line = 0;
  ProbeType type{};
  bool bare = false;  // `begin` or `end` with no list.
  std::string file;
  std::vector<Range> ucs = {{}};
  std::vector<Range> indexes = {{}};  // Lines, annotations, ids, or one rate.
  std::vector<Statement> statements;
};

struct Script {
  std::string name;  // Printable.
  std::vector<Clause> clauses;
  std::string metadata;  // The JSON between the COUNTER_METADATA markers.
  size_t metadata_line = 0;
  std::map<uint32_t, std::string> layer_names;  // By line, from "# LAYER line NAME" comments.
};

// Errors start with `name` and the line.
absl::StatusOr<Script> ParseScript(std::string_view bytes, std::string_view name);

}  // namespace accelstat::ct
