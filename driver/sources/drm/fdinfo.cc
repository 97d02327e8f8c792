#include "driver/sources/drm/fdinfo.h"

#include <span>

#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMaxFdinfoWarnings = 8;

struct DrmUnit {
  std::string_view name;
  uint64_t factor;
};
using DrmUnits = std::span<const DrmUnit>;

constexpr DrmUnit kPlainUnits[] = {{"", 1}};
constexpr DrmUnit kTimeUnits[] = {{"ns", 1}};
constexpr DrmUnit kHertzUnits[] = {{"Hz", 1}, {"KHz", 1000}, {"MHz", 1'000'000}};
constexpr DrmUnit kByteUnits[] = {{"", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}};

// A key that ends in the name of an engine or region.
template <typename Part>
struct DrmKey {
  std::string_view prefix;
  std::optional<uint64_t> Part::*figure;
  DrmUnits units;
};

// The first match counts, and engines are tried before regions.
constexpr DrmKey<DrmEngine> kEngineKeys[] = {
    {"drm-engine-capacity-", &DrmEngine::capacity, kPlainUnits},
    {"drm-engine-", &DrmEngine::busy_ns, kTimeUnits},
    {"drm-cycles-", &DrmEngine::busy_cycles, kPlainUnits},
    {"drm-total-cycles-", &DrmEngine::total_cycles, kPlainUnits},
    {"drm-maxfreq-", &DrmEngine::max_hz, kHertzUnits},
    {"drm-curfreq-", &DrmEngine::current_hz, kHertzUnits},
};
constexpr DrmKey<DrmRegion> kRegionKeys[] = {
    {"drm-total-", &DrmRegion::total, kByteUnits},
    {"drm-shared-", &DrmRegion::shared, kByteUnits},
    {"drm-resident-", &DrmRegion::resident, kByteUnits},
    {"drm-memory-", &DrmRegion::resident, kByteUnits},  // amdgpu's old name for the same figure.
    {"drm-purgeable-", &DrmRegion::purgeable, kByteUnits},
    {"drm-active-", &DrmRegion::active, kByteUnits},
};

absl::StatusOr<uint64_t> ParseDrmFigure(std::string_view value, DrmUnits units) {
  const size_t digits = std::min(value.find_first_not_of("0123456789"), value.size());
  const std::optional<uint64_t> number = ParseInteger<uint64_t>(value.substr(0, digits));
  if (!number) return Invalid("{} is not a number of 64 bits", Quote(value));
  const std::string written = Lower(Trim(value.substr(digits)));
  for (const DrmUnit& unit : units) {
    if (written != Lower(unit.name)) continue;
    if (*number > UINT64_MAX / unit.factor) return Invalid("{} is over 64 bits", Quote(value));
    return *number * unit.factor;
  }
  return Invalid("{} has the wrong unit", Quote(value));
}

template <typename Part>
absl::Status SetFigure(std::map<std::string, Part>& parts, const DrmKey<Part>& known,
                       std::string_view key, std::string_view value) {
  const std::string name(key.substr(known.prefix.size()));
  if (name.empty()) return Invalid("the key lacks a name");
  ACCEL_ASSIGN(const uint64_t figure, ParseDrmFigure(value, known.units));
  parts[name].*known.figure = figure;
  return absl::OkStatus();
}

absl::Status ReadFdinfoLine(Fdinfo& info, std::string_view key, std::string_view value) {
  if (key.starts_with("drm-engine-capacity-") && ParseInteger<uint64_t>(value) == 0u)
    return Invalid("a capacity cannot be 0");
  for (const auto& known : kEngineKeys) {
    if (key.starts_with(known.prefix)) return SetFigure(info.engines, known, key, value);
  }
  for (const auto& known : kRegionKeys) {
    if (key.starts_with(known.prefix)) return SetFigure(info.regions, known, key, value);
  }
  if (key == "drm-driver") {
    info.driver = value;
  } else if (key == "drm-pdev") {
    info.pci_address = value;
  } else if (key == "drm-client-name") {
    info.client_name = value;
  } else if (key == "drm-client-id") {
    std::optional<uint64_t>& id = info.client_id ? info.second_client_id : info.client_id;
    ACCEL_ASSIGN(id, ParseDrmFigure(value, kPlainUnits));
  } else if (key.starts_with("amdxdna") &&
             (key.ends_with("-internal-alloc") || key.ends_with("-external-alloc"))) {
    ACCEL_ASSIGN(const uint64_t bytes, ParseDrmFigure(value, kByteUnits));
    const uint64_t so_far = info.allocated_bytes.value_or(0);
    if (bytes > UINT64_MAX - so_far) return Invalid("the sum is over 64 bits");
    info.allocated_bytes = so_far + bytes;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Fdinfo> ParseFdinfo(std::string_view text) {
  if (text.size() > kMaxFdinfoBytes) return Invalid("it is over {} bytes", kMaxFdinfoBytes);
  Fdinfo info;
  size_t number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    ++number;
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const absl::Status read =
        ReadFdinfoLine(info, Trim(line.substr(0, colon)), Trim(line.substr(colon + 1)));
    if (!read.ok() && info.warnings.size() < kMaxFdinfoWarnings)
      info.warnings.push_back(fmt::format("line {}: {}", number, Message(read)));
    if (info.engines.size() > kMaxDrmEngines)
      return Invalid("line {}: more than {} engines", number, kMaxDrmEngines);
    if (info.regions.size() > kMaxDrmRegions)
      return Invalid("line {}: more than {} regions", number, kMaxDrmRegions);
  }
  if (info.driver.empty()) return absl::NotFoundError("it has no drm-driver line");
  return info;
}

}  // namespace accelstat
