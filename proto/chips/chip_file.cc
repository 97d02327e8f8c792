#include "proto/chips/chip_file.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "proto/abi/usage_buffer.h"
#include "proto/base/key_values.h"
#include "proto/base/size.h"
#include "proto/base/text.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

constexpr size_t kMaxStoredChipBytes = 4000;  // It must fit in a recording's first chunk.
constexpr uint64_t kMostChipBytes = uint64_t{1} << 40;

bool MadeOf(std::string_view text, std::string_view punctuation) {
  return std::all_of(text.begin(), text.end(), [punctuation](unsigned char c) {
    return (c < 128 && std::isalnum(c) != 0) ||
           punctuation.find(static_cast<char>(c)) != std::string::npos;
  });
}

std::optional<uint64_t> ChipNumber(std::string_view text, uint64_t least, uint64_t most) {
  std::string digits(Trim(text));
  std::erase(digits, '_');
  const std::optional<uint64_t> number = ParseInteger<uint64_t>(digits);
  return number >= least && number <= most ? number : std::nullopt;
}

template <typename T>
ChipValue Whole(T Chip::*field, uint64_t least, uint64_t most) {
  return {fmt::format("a whole number from {} to {}", least, most),
          [=](std::string_view text, Chip& chip) {
            const std::optional<uint64_t> number = ChipNumber(text, least, most);
            chip.*field = static_cast<T>(number.value_or(0));
            return number.has_value();
          }};
}

ChipValue Size(uint64_t Chip::*field, uint64_t least, uint64_t multiple = 1) {
  return {fmt::format("a size from {} to 1024 GiB{}", least,
                      multiple > 1 ? fmt::format(", a multiple of {}", multiple) : ""),
          [=](std::string_view text, Chip& chip) {
            chip.*field = ParseByteSize(text).value_or(UINT64_MAX);
            return chip.*field >= least && chip.*field <= kMostChipBytes &&
                   chip.*field % multiple == 0;
          }};
}

ChipValue Span(uint64_t Chip::*field, uint64_t least_ns = 1) {
  return {fmt::format("a time from {}ns to 10s", least_ns), [=](std::string_view text, Chip& chip) {
            chip.*field = ParseDurationNs(text).value_or(UINT64_MAX);
            return chip.*field >= least_ns && chip.*field <= 10'000'000'000;
          }};
}

ChipValue SpanOrNever(uint64_t Chip::*field) {
  const ChipValue span = Span(field);
  return {span.takes + ", or never", [=](std::string_view text, Chip& chip) {
            chip.*field = kMaxDurationNs;
            return Lower(text) == "never" || span.set(text, chip);
          }};
}

ChipValue LinkRate(uint64_t Chip::*field) {
  const ChipValue rate = Whole(field, 0, 10'000'000);
  return {"0, or a whole number from 10 to 10000000", [=](std::string_view text, Chip& chip) {
            return rate.set(text, chip) && (chip.*field == 0 || chip.*field >= 10);
          }};
}

bool SetChipName(std::string_view text, Chip& chip) {
  chip.name = Lower(text);
  return !text.empty() && text.size() <= 15 && MadeOf(text, "-_");  // The link has 16 bytes.
}

bool SetLike(std::string_view text, Chip& chip) {
  const absl::StatusOr<const Chip*> like = FindChip(text);
  if (like.ok()) chip = **like;
  return like.ok();
}

bool SetFrequencies(std::string_view text, Chip& chip) {
  std::vector<uint32_t>& khz = chip.frequencies_khz;
  khz.clear();
  std::vector<std::string> words;
  for (const auto word :
       absl::StrSplit(std::string(text), absl::ByAnyChar(",; \t"), absl::SkipEmpty())) {
    // A unit belongs to the number before it.
    if (words.empty() || std::isalpha(static_cast<unsigned char>(word[0])) == 0)
      words.emplace_back();
    words.back().append(word.data(), word.size());
  }
  for (const std::string& word : words) {
    const std::optional<uint32_t> number = ParseKhz(word);
    if (!number || *number % 1000 != 0 || (!khz.empty() && *number <= khz.back())) return false;
    khz.push_back(*number);
  }
  return !khz.empty() && khz.size() <= kMaxAnnouncedFrequencies;
}

bool SetIgnoresZero(std::string_view text, Chip& chip) {
  const std::string word = Lower(text);
  chip.ignores_zero_utilization = word == "yes" || word == "true";
  return chip.ignores_zero_utilization || word == "no" || word == "false";
}

bool SetSysfsFolder(std::string_view text, Chip& chip) {
  chip.sysfs_folder = text;
  const bool has_a_place = text.starts_with("/sys/devices/") || text == kDeviceFolderOfClass;
  const std::vector<std::string_view> parts = Split(text, '/');
  return has_a_place && text.size() <= 200 && MadeOf(text, "/-_.:@") &&
         std::none_of(parts.begin() + 1, parts.end(),
                      [](std::string_view part) { return part.empty() || part[0] == '.'; });
}

}  // namespace

const std::vector<ChipKey>& ChipKeys() {
  // clang-format off
  static const auto& keys = *new std::vector<ChipKey>{
    {"version", {"1", [](std::string_view, Chip&) { return true; }},
     "Of this format; it may be left out"},
    {"like", {"a built-in chip's name", SetLike},
     "The chip that gives every key left out. Default: janeiro"},
    {"name", {"up to 15 letters, digits, - and _", SetChipName}, "Required"},
    {"clusters", Whole(&Chip::clusters, 1, kMaxClusters), "Arrays, each of which runs a job"},
    {"frequencies_khz", {"1 to 25 rising frequencies in whole MHz from 10 MHz to 10 GHz, such as 800 MHz or 800000", SetFrequencies},
     "The governor's steps, and the columns of `tpu_usage`"},
    {"ignores_zero_utilization", {"yes or no", SetIgnoresZero},
     "Whether a reported 0 leaves a utilization file as it is"},
    {"sysfs_folder", {fmt::format("a folder below /sys/devices, or {}", kDeviceFolderOfClass), SetSysfsFolder},
     "Where `accelctl exec` shows the files"},
    {"array_rows", Whole(&Chip::array_rows, 1, 4096), "Of each weight-stationary array"},
    {"array_columns", Whole(&Chip::array_columns, 1, 4096), "Of each array"},
    {"cache_bytes", Size(&Chip::cache_bytes, 0), "The parameter cache, unless the scenario sets it"},
    {"dma_mb_per_s", Whole(&Chip::dma_mb_per_s, 10, 10'000'000),
     "The rate of contexts and, without a host link, of weights, input and output, each"},
    {"context_bytes", Size(&Chip::context_bytes, 1), "Saved for each cluster of a preempted job"},
    {"link_in_mb_per_s", LinkRate(&Chip::link_in_mb_per_s),
     "The rate of weights and input from the host. 0 for a chip with DRAM and no [host link](../guide/coral.md)"},
    {"link_out_mb_per_s", LinkRate(&Chip::link_out_mb_per_s), "The rate of output to the host. 0 means as fast as input"},
    {"link_overhead", Span(&Chip::link_overhead_ns, 0), "What each inference takes on the link besides those"},
    {"reconfigure_time", Span(&Chip::reconfigure_ns), "To join or separate the clusters"},
    {"heat_limit", SpanOrNever(&Chip::heat_limit_ns), "The heat, as time at full power, above which it throttles"},
    {"throttle_stall", Span(&Chip::throttle_stall_ns), "One stall of a hot chip"},
    {"resume_time", Span(&Chip::resume_ns), "To wake up"},
    {"suspend_time", Span(&Chip::suspend_ns), "To suspend, besides wiping the cache"},
    {"long_suspend", Span(&Chip::long_suspend_ns), "A suspend that takes longer counts as long"},
    {"energy_percent", Whole(&Chip::energy_percent, 0, 10'000),
     "The energy of its work, as a share of [`sim`'s estimate](../guide/memory-limits.md#energy)"},
    {"awake_mw", Whole(&Chip::awake_mw, 0, 1'000'000), "The milliwatts that it draws besides, unless it is suspended"},
    {"suspended_mw", Whole(&Chip::suspended_mw, 0, 1'000'000), "The milliwatts that it draws when it is"},
    {"ambient_celsius", Whole(&Chip::ambient_celsius, 0, 100), "Its temperature at no power"},
    {"celsius_per_watt", Whole(&Chip::celsius_per_watt, 0, 1000), "How far a steady watt raises that"},
    {"warming_time", Span(&Chip::warming_ns), "In which the temperature goes 63% of the way there"},
    {"dram_banks", Whole(&Chip::dram_banks, 1, 256), "Each has the next three parts, in this order"},
    {"dram_reserved_bytes", Size(&Chip::dram_reserved_bytes, 0, 32), "In no pool"},
    {"dram_bytes", Size(&Chip::dram_bytes, 32, 32), "The pool DRAM"},
    {"trace_bytes", Size(&Chip::trace_bytes, 32, 32), "The pool TRACE"},
    {"l1_banks", Whole(&Chip::l1_banks, 1, 256), "Each has the next three parts, in this order"},
    {"l1_reserved_bytes", Size(&Chip::l1_reserved_bytes, 0, 32), "In no pool"},
    {"l1_bytes", Size(&Chip::l1_bytes, 32, 32), "The pool L1. With DRAM, a model's activations stay on the chip if they fit in all banks together"},
    {"l1_small_bytes", Size(&Chip::l1_small_bytes, 32, 32), "The pool L1_SMALL"},
  };
  // clang-format on
  return keys;
}

absl::StatusOr<ChipFile> ParseChipFile(std::string_view bytes, std::string_view place) {
  std::vector<std::string_view> names;
  for (const ChipKey& known : ChipKeys()) names.push_back(known.name);
  ACCEL_ASSIGN(const KeyLines lines, ParseKeyLines(bytes, place, names));
  if (!lines.contains("name")) return Invalid("{}: has no name; add a line name = NAME", place);
  ChipFile file{.name_line = lines.at("name").number};
  // Janeiro's own file has every key but `like`, so it never asks for itself.
  if (lines.size() + 1 < ChipKeys().size()) file.chip = Janeiro();
  std::string stored = "version = 1\n";
  for (const auto& [key, value, meaning] : ChipKeys()) {
    const auto found = lines.find(key);
    if (found == lines.end()) continue;
    const KeyLine& line = found->second;
    if (!value.set(line.value, file.chip)) {
      return Invalid("{}:{}: {}: {} is not {}", place, line.number, key, Quote(line.value),
                     value.takes);
    }
    if (key != "version") stored += fmt::format("{} = {}\n", key, line.value);
    if (stored.size() > kMaxStoredChipBytes) {
      return Invalid("{}:{}: keys and values pass {} bytes in all", place, line.number,
                     kMaxStoredChipBytes);
    }
  }
  for (const auto& [key, value] : {std::pair("link_out_mb_per_s", file.chip.link_out_mb_per_s),
                                   std::pair("link_overhead", file.chip.link_overhead_ns)}) {
    if (file.chip.has_host_link() || value == 0 || !lines.contains(key)) continue;
    return Invalid("{}:{}: {}: the chip has no host link; set link_in_mb_per_s, or like = coral",
                   place, lines.at(key).number, key);
  }
  file.chip.stored = std::move(stored);
  return file;
}

}  // namespace accelstat
