#include "proto/chips/chip.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/chips/chip_file.h"

namespace accelstat {
namespace {

struct BuiltinChip {
  std::string_view name;
  std::string_view text;
};

constexpr BuiltinChip kBuiltinChips[] = {
#include "chips.inc"
};

// One copy of each chip, by its stored form. A chip's `like` comes back here, hence the recursion.
template <typename Make>
absl::StatusOr<const Chip*> KeepChip(std::string_view stored, Make make) {
  static std::recursive_mutex mutex;
  static auto& kept = *new std::map<std::string, Chip, std::less<>>();
  const std::lock_guard lock(mutex);
  if (const auto found = kept.find(stored); found != kept.end()) return &found->second;
  ACCEL_ASSIGN(Chip chip, make());
  chip.stored = stored;
  return &kept.emplace(stored, std::move(chip)).first->second;
}

absl::StatusOr<const Chip*> LoadChipFile(const std::string& path) {
  ACCEL_ASSIGN(const std::string text, ReadFile(path, kMaxChipFileBytes));
  ACCEL_ASSIGN(const ChipFile file, ParseChipFile(text, Printable(path)));
  for (const BuiltinChip& builtin : kBuiltinChips) {
    if (builtin.name != file.chip.name) continue;
    // Firmware tells the driver only the name, so a built-in name must mean one chip.
    ACCEL_ASSIGN(const ChipFile original, ParseChipFile(builtin.text, builtin.name));
    if (original.chip.stored == file.chip.stored) return FindChip(builtin.name);
    return Invalid("{}:{}: name: a built-in chip is called {}; choose another name",
                   Printable(path), file.name_line, Quote(builtin.name));
  }
  return ChipFromStored(file.chip.stored);
}

absl::StatusOr<Chip> ChipOfText(std::string_view text, std::string_view place) {
  ACCEL_ASSIGN(ChipFile file, ParseChipFile(text, place));
  return std::move(file.chip);
}

// A real chip is stored as "real:KIND:CLUSTERS:NAME".
constexpr std::string_view kRealChipPrefix = "real:";

absl::StatusOr<const Chip*> RealChipFromStored(std::string_view stored) {
  const std::vector<std::string_view> parts = Split(stored, ':');
  const uint32_t clusters = parts.size() == 4 ? ParseInteger<uint32_t>(parts[2]).value_or(0) : 0;
  if (clusters == 0 || clusters > kMaxClusters) return Invalid("unknown chip {}", Quote(stored));
  return &RealChip(parts[3], clusters, parts[1] == "edgetpu");
}

}  // namespace

const Chip& RealChip(std::string_view name, uint32_t clusters, bool edge_tpu) {
  Chip chip{.name = PrintableWithin(name, 64),
            .real = true,
            .clusters = clusters,
            .frequencies_khz = {0},
            .sysfs_folder = std::string(edge_tpu ? kDeviceFolderOfClass : "")};
  std::replace(chip.name.begin(), chip.name.end(), ':', '-');
  const std::string stored =
      fmt::format("{}{}:{}:{}", kRealChipPrefix, edge_tpu ? "edgetpu" : "", clusters, chip.name);
  return *KeepChip(stored, [&chip] { return absl::StatusOr<Chip>(chip); }).value();
}

std::string Chip::NameBeside(const Chip& other) const {
  if (name != other.name) return name;
  return fmt::format("{} (clusters {}, kHz {})", name, clusters, fmt::join(frequencies_khz, " "));
}

const Chip& Janeiro() {
  static const Chip& chip = *FindChip("janeiro").value();
  return chip;
}

const Chip& Rio() { return *FindChip("rio").value(); }

std::vector<std::string_view> BuiltinChipNames() {
  std::vector<std::string_view> names;
  for (const BuiltinChip& builtin : kBuiltinChips) names.push_back(builtin.name);
  std::sort(names.begin(), names.end());
  return names;
}

std::string ChipChoices() { return fmt::format("{}|FILE", fmt::join(BuiltinChipNames(), "|")); }

absl::StatusOr<const Chip*> FindChip(std::string_view name) {
  for (const BuiltinChip& builtin : kBuiltinChips) {
    if (builtin.name != Lower(name)) continue;
    return KeepChip(builtin.name, [&builtin] { return ChipOfText(builtin.text, builtin.name); });
  }
  return Invalid("unknown chip {}; {}", Quote(name), Suggest(name, BuiltinChipNames()));
}

absl::StatusOr<const Chip*> ChipFromStored(std::string_view stored) {
  if (stored.starts_with(kRealChipPrefix)) return RealChipFromStored(stored);
  if (stored.find('\n') == std::string_view::npos) return FindChip(stored);
  return KeepChip(stored, [stored] { return ChipOfText(stored, "the chip's description"); });
}

absl::StatusOr<const Chip*> LoadChip(const std::string& choice) {
  absl::StatusOr<const Chip*> known =
      choice.starts_with(kRealChipPrefix) ? FindChip(choice) : ChipFromStored(choice);
  if (known.ok() || choice.find('\n') != std::string::npos) return known;
  // A bare word that is no file is more likely a misspelt name.
  const bool is_path = choice.find_first_of("/.") != std::string::npos;
  return is_path || access(choice.c_str(), F_OK) == 0 ? LoadChipFile(choice) : known;
}

}  // namespace accelstat
