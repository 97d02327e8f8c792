// The chips that the firmware can be and the driver can drive. Each is a text file: those beside
// this header are compiled in, and docs/reference/chips.md gives the keys.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/base/status.h"

namespace accelstat {

inline constexpr uint32_t kMaxClusters = 8;
// Where Android looks for the files. For some chips it is a link to their own folder.
inline constexpr std::string_view kDeviceFolderOfClass = "/sys/class/edgetpu/edgetpu-soc/device";

constexpr uint64_t NsToMove(uint64_t bytes, uint64_t mb_per_s) {
  return (bytes * 1000 + mb_per_s - 1) / mb_per_s;
}

// Chips are made by the functions below, and last as long as the process. chip_file.cc says what
// each field means.
struct Chip {
  std::string name;
  // A built-in chip's name, or else the whole description. ChipFromStored gives the chip back.
  std::string stored;

  // It only names a real device, and cannot be simulated. Its one frequency is 0, for unknown.
  bool real = false;

  uint32_t clusters = 0;
  std::vector<uint32_t> frequencies_khz;
  bool ignores_zero_utilization = false;
  std::string sysfs_folder;

  uint64_t array_rows = 0;
  uint64_t array_columns = 0;
  uint64_t cache_bytes = 0;
  uint64_t dma_mb_per_s = 0;
  uint64_t context_bytes = 0;

  uint64_t link_in_mb_per_s = 0;
  uint64_t link_out_mb_per_s = 0;
  uint64_t link_overhead_ns = 0;

  uint64_t reconfigure_ns = 0;
  uint64_t heat_limit_ns = 0;
  uint64_t throttle_stall_ns = 0;
  uint64_t resume_ns = 0;
  uint64_t suspend_ns = 0;
  uint64_t long_suspend_ns = 0;

  uint32_t energy_percent = 0;
  uint32_t awake_mw = 0;
  uint32_t suspended_mw = 0;
  uint32_t ambient_celsius = 0;
  uint32_t celsius_per_watt = 0;
  uint64_t warming_ns = 0;

  uint32_t dram_banks = 0;
  uint64_t dram_reserved_bytes = 0;
  uint64_t dram_bytes = 0;
  uint64_t trace_bytes = 0;
  uint32_t l1_banks = 0;
  uint64_t l1_reserved_bytes = 0;
  uint64_t l1_bytes = 0;
  uint64_t l1_small_bytes = 0;

  // Such a chip has no DRAM: its weights, input and output cross the link to its host.
  bool has_host_link() const { return link_in_mb_per_s > 0; }
  uint64_t weights_mb_per_s() const { return has_host_link() ? link_in_mb_per_s : dma_mb_per_s; }
  uint64_t activation_bytes() const { return l1_banks * l1_bytes; }
  uint64_t TransferNs(uint64_t bytes) const { return NsToMove(bytes, dma_mb_per_s); }

  // Whether the totals of one can go on as those of the other, as after an edit of its timing.
  bool CountsLike(const Chip& other) const {
    return name == other.name && clusters == other.clusters &&
           frequencies_khz == other.frequencies_khz;
  }
  // Its name, with what sets it apart if `other` has the same one.
  std::string NameBeside(const Chip& other) const;
};

const Chip& Janeiro();  // The default.
const Chip& Rio();
std::vector<std::string_view> BuiltinChipNames();
std::string ChipChoices();  // For a command's help: "janeiro|rio|FILE".

// `name` is a driver's or a product's. An Edge TPU is shown at a phone's paths.
const Chip& RealChip(std::string_view name, uint32_t clusters = 1, bool edge_tpu = false);

// A built-in chip.
absl::StatusOr<const Chip*> FindChip(std::string_view name);
absl::StatusOr<const Chip*> ChipFromStored(std::string_view stored);
// What --chip takes: a built-in name, a file's path, or `stored`.
absl::StatusOr<const Chip*> LoadChip(const std::string& choice);

}  // namespace accelstat
