// An array as people describe it: in a SCALE-Sim or EQueue .cfg file, or in a few characters.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "firmware-sim/model/mapping.h"
#include "proto/base/status.h"

namespace accelstat {

inline constexpr uint64_t kMaxArraySide = 4096;
inline constexpr uint64_t kMaxSramKb = 1 << 30;
inline constexpr uint64_t kMaxBandwidth = 1'000'000'000'000;
inline constexpr size_t kMaxConfigBytes = 64 << 10;

struct ArrayConfig {
  uint64_t rows = 0;  // From 1 to kMaxArraySide, as are the columns.
  uint64_t columns = 0;
  std::optional<Dataflow> dataflow;
  std::vector<std::string> warnings;  // What the file says and we do not model.
  std::optional<SramSizes> sram_kb;
  std::optional<double> bandwidth;  // Only with InterfaceBandwidth USER.
};

// Errors and warnings start with `name` and the line.
absl::StatusOr<ArrayConfig> ParseArrayConfig(std::string_view bytes, std::string_view name);
absl::StatusOr<ArrayConfig> LoadArrayConfig(const std::string& path);

// "32x64", which is weight-stationary.
absl::StatusOr<ArrayShape> ParseArraySize(std::string_view text);
absl::StatusOr<Dataflow> ParseDataflow(std::string_view text);
// "64", "64KB" or "2MB".
absl::StatusOr<uint64_t> ParseSramKb(std::string_view text);
// One size for all three SRAMs, or one for each with one of `separators` between them.
absl::StatusOr<SramSizes> ParseSramSizes(std::string_view text, std::string_view separators);
absl::StatusOr<double> ParseBandwidth(std::string_view text);

std::string_view DataflowName(Dataflow dataflow);

}  // namespace accelstat
