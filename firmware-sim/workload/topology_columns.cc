#include "firmware-sim/workload/topology_columns.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <span>

#include "proto/base/text.h"

namespace accelstat {
namespace {

// Spellings are in the form of TitleKey, each between spaces.
struct SizeColumn {
  std::string_view name;
  std::string_view spellings;
};
constexpr SizeColumn kGemmColumns[] = {{"M", " m "}, {"N", " n "}, {"K", " k "}};
constexpr SizeColumn kConvColumns[] = {
    {"IFMAP Height", " ifmapheight ifmaph inputheight inputh height "},
    {"IFMAP Width", " ifmapwidth ifmapw inputwidth inputw width "},
    {"Filter Height", " filterheight filterh kernelheight kernelh "},
    {"Filter Width", " filterwidth filterw kernelwidth kernelw "},
    {"Channels", " channels channel numchannels inchannels inputchannels "},
    {"Num Filter", " numfilter numfilters filters outchannels outputchannels "},
    {"Strides", " strides stride "},
};
constexpr std::string_view kNameTitles = " layer layername name ";
constexpr std::string_view kBatchTitles = " batch batchsize ";
// Worked out from the sizes, or mere labels.
constexpr std::string_view kHarmlessTitles =
    " eh ew e2 ofmapheight ofmapwidth outputheight outputwidth macs flops params id index note "
    "notes comment comments description ";

std::span<const SizeColumn> SizeColumns(bool gemm) {
  if (gemm) return kGemmColumns;
  return kConvColumns;
}

// Lower-case letters and digits, without a unit or remark in brackets.
std::string TitleKey(std::string_view title) {
  std::string key = Lower(title.substr(0, std::min<size_t>(title.find_first_of("(["), 64)));
  std::erase_if(key, [](char c) { return !absl::ascii_isalnum(static_cast<unsigned char>(c)); });
  return key;
}

bool TitleIsOneOf(std::string_view title, std::string_view spellings) {
  return spellings.find(" " + TitleKey(title) + " ") != std::string_view::npos;
}

std::vector<size_t> ColumnsTitled(const CsvRow& header, std::string_view spellings) {
  std::vector<size_t> found;
  for (size_t i = 0; i < header.size(); ++i) {
    if (TitleIsOneOf(header[i], spellings)) found.push_back(i);
  }
  return found;
}

size_t CountNamedSizes(const CsvRow& header, bool gemm) {
  return static_cast<size_t>(std::ranges::count_if(SizeColumns(gemm), [&](const SizeColumn& size) {
    return !ColumnsTitled(header, size.spellings).empty();
  }));
}

bool HeaderIsGemm(const CsvRow& header) {
  if (CountNamedSizes(header, false) == std::size(kConvColumns)) return false;
  if (CountNamedSizes(header, true) == std::size(kGemmColumns)) return true;
  return CountNamedSizes(header, false) < 2 && header.size() <= std::size(kConvColumns);
}

}  // namespace

std::string_view TopologyColumns::SizeName(size_t index) const {
  return SizeColumns(gemm)[index].name;
}

TopologyColumns StandardColumns(bool gemm) {
  TopologyColumns columns{.gemm = gemm, .name = 0};
  for (size_t i = 1; i <= SizeColumns(gemm).size(); ++i) columns.sizes.push_back(i);
  return columns;
}

bool IsTopologyHeader(const CsvRow& row) {
  // A row of symbolic sizes such as "L1, M, N, 64" is a layer, to be refused as one.
  const auto is_number = [](const auto& cell) { return ParseInteger<uint64_t>(cell).has_value(); };
  if (row.size() < 3 || std::ranges::any_of(row, is_number)) return false;
  return CountNamedSizes(row, true) == 3 || CountNamedSizes(row, false) >= 3;
}

absl::StatusOr<TopologyColumns> ColumnsFromHeader(const CsvRow& header) {
  TopologyColumns columns = StandardColumns(HeaderIsGemm(header));
  columns.titles = header;
  bool reordered = false;
  std::optional<size_t> unnamed;
  for (size_t i = 0; i < columns.sizes.size(); ++i) {
    const auto found = ColumnsTitled(header, SizeColumns(columns.gemm)[i].spellings);
    if (found.size() == 1) {
      reordered |= found[0] != columns.sizes[i];
      columns.sizes[i] = found[0];
      continue;
    }
    unnamed = unnamed.value_or(i);
    // Position cannot decide if the usual place is known to hold something else.
    if (const size_t usual = columns.sizes[i]; usual < header.size()) {
      reordered |=
          TitleIsOneOf(header[usual], kBatchTitles) || TitleIsOneOf(header[usual], kHarmlessTitles);
    }
  }
  if (unnamed && reordered) {
    return Invalid("the header needs exactly one column named '{}'", columns.SizeName(*unnamed));
  }
  columns.guessed = unnamed.has_value();
  if (const auto names = ColumnsTitled(header, kNameTitles); !names.empty() && !unnamed) {
    columns.name = names[0];
  } else if (std::ranges::count(columns.sizes, 0) > 0) {
    columns.name.reset();
  }
  return columns;
}

bool ExtraCellMatters(std::string_view title, std::string_view cell) {
  if (cell.empty() || cell == "1:1") return false;
  if (title.empty()) return true;
  if (TitleIsOneOf(title, kBatchTitles)) return cell != "1" && cell != "1.0";
  if (TitleIsOneOf(title, " sparsity ")) return true;
  return !TitleIsOneOf(title, kHarmlessTitles) &&
         absl::ascii_isdigit(static_cast<unsigned char>(cell[0]));
}

}  // namespace accelstat
