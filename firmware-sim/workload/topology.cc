// Reads SCALE-Sim's topology files: sorts rows into headers, titles and layers.
#include <algorithm>
#include <set>

#include "firmware-sim/workload/csv_row.h"
#include "firmware-sim/workload/layers.h"
#include "firmware-sim/workload/network.h"
#include "firmware-sim/workload/topology_columns.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr size_t kMaxLayerNameBytes = 256;

std::string_view WithoutNote(std::string_view cell) { return Trim(cell.substr(0, cell.find('#'))); }

// Also as spreadsheets show one: "224.0", and "1,024" where the comma cannot be a decimal mark.
std::optional<uint64_t> ParseLayerSize(std::string_view cell, char separator) {
  cell = WithoutNote(cell);
  if (cell.ends_with(".0") || cell.ends_with(".00")) cell = cell.substr(0, cell.rfind('.'));
  std::string digits(cell);
  for (size_t at = digits.size(); separator == ',' && at > 4 && digits[at - 4] == ','; at -= 4) {
    digits.erase(at - 4, 1);
  }
  return ParseInteger<uint64_t>(digits);
}

// Whole numbers in `text`, whatever separates them.
size_t CountLooseNumbers(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == ',' || c == ';' || c == '\t' || c == '|'; }, ' ');
  return static_cast<size_t>(std::ranges::count_if(Split(text, ' '), [](std::string_view word) {
    return ParseInteger<uint64_t>(word).has_value();
  }));
}

bool IsTotalsLabel(std::string_view name) {
  if (name.ends_with(':')) name.remove_suffix(1);
  const std::string word = Lower(name);
  return word == "total" || word == "totals" || word == "subtotal" || word == "grand total";
}

class TopologyReader {
 public:
  explicit TopologyReader(std::string_view name) : name_(name) {}

  absl::StatusOr<Network> Read(std::string_view text) && {
    while (!text.empty()) {
      const char* start = text.data();
      if (const absl::Status status = ReadRow(text); !status.ok()) return At(Place(), status);
      line_ += static_cast<size_t>(std::count(start, text.data(), '\n'));
    }
    if (layers_.size() == 0) {
      return Invalid("{}: no layers; expected a header such as 'Layer, M, N, K' and a row a layer",
                     Printable(name_));
    }
    return Network{std::string(name_), std::move(layers_).Take(), std::move(warnings_)};
  }

 private:
  std::string Place() const { return fmt::format("{}:{}", Printable(name_), line_); }

  absl::Status ReadRow(std::string_view& text) {
    if (text[0] == '\n') {
      text.remove_prefix(1);
      return absl::OkStatus();
    }
    if (!columns_) separator_ = GuessCsvSeparator(text);
    // A comment ends with its line whatever quotes it has, and may be the header.
    if (std::string_view line = text.substr(0, text.find('\n')); Trim(line).starts_with('#')) {
      text.remove_prefix(line.size());
      const absl::StatusOr<CsvRow> row = TakeCsvRow(line, separator_);
      return !columns_ && row.ok() && IsTopologyHeader(*row) ? ReadHeader(*row) : absl::OkStatus();
    }
    ACCEL_ASSIGN(const CsvRow row, TakeCsvRow(text, separator_));
    if (IsTopologyHeader(row)) return ReadHeader(row);

    const size_t filled = CountFilledCells(row);
    const auto numbers = std::ranges::count_if(
        row, [&](const auto& cell) { return ParseLayerSize(cell, separator_).has_value(); });
    if (filled <= 2 && numbers == 0) return CheckTitle(row);
    if (columns_) return ReadLayer(row);
    if (filled < 4 && numbers < 2) return CheckTitle(row);
    if (numbers == 0) {
      // Either a title or a header in other words; a better header may still come.
      unknown_header_ = row;
      return absl::OkStatus();
    }
    ACCEL_TRY(ChooseColumnsFor(row));
    return ReadLayer(row);
  }

  // A layer written with another separator must not pass for a title.
  static absl::Status CheckTitle(const CsvRow& row) {
    for (const std::string& cell : row) {
      if (CountLooseNumbers(cell) < 3) continue;
      return Invalid(
          "{} looks like a layer in one cell; use one separator (comma, semicolon or tab) "
          "throughout, or start a comment with #",
          Quote(cell));
    }
    return absl::OkStatus();
  }

  absl::Status ReadHeader(const CsvRow& row) {
    ACCEL_ASSIGN(columns_, ColumnsFromHeader(row));
    if (columns_->guessed && !std::exchange(warned_of_header_, true)) {
      std::string order = "name";
      for (size_t i = 0; i < columns_->sizes.size(); ++i) {
        order += fmt::format(", {}", columns_->SizeName(i));
      }
      warnings_.push_back(fmt::format(
          "{}: the header does not name each size once; reading columns as {}", Place(), order));
    }
    return absl::OkStatus();
  }

  absl::Status ChooseColumnsFor(const CsvRow& first_layer) {
    const auto note = std::ranges::find_if(first_layer, [](auto& c) { return c.starts_with('#'); });
    const auto cells = note - first_layer.begin();
    if (unknown_header_ && (cells < 8 || unknown_header_->size() >= 8)) {
      return ReadHeader(*unknown_header_);
    }
    if (cells != 4 && cells != 5 && cells < 8) {
      return Invalid(
          "there is no header, and this row has {} cells; a GEMM has a name and 3 sizes, a "
          "convolution a name and 7",
          cells);
    }
    columns_ = StandardColumns(cells < 8);
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> ReadSize(const CsvRow& row, size_t index) const {
    const size_t column = columns_->sizes[index];
    const std::string_view cell = column < row.size() ? row[column] : std::string_view();
    const std::optional<uint64_t> size = ParseLayerSize(cell, separator_);
    if (size && *size >= 1 && *size < kMaxLayerSide) return *size;
    return Invalid("column {} ({}): {}; write a whole number from 1 to {}", column + 1,
                   columns_->SizeName(index),
                   cell.empty() ? "the cell is empty" : Quote(cell) + " is not a size",
                   kMaxLayerSide - 1);
  }

  absl::Status ReadLayer(const CsvRow& row) {
    std::string name = columns_->name && *columns_->name < row.size() ? row[*columns_->name] : "";
    if (layers_.size() > 0 && IsTotalsLabel(name)) {
      if (!std::exchange(warned_of_totals_, true)) {
        warnings_.push_back(
            fmt::format("{}: skipping {} as a row of totals; rename it if it is a layer", Place(),
                        Quote(name)));
      }
      return absl::OkStatus();
    }
    std::vector<uint64_t> sizes(columns_->sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      ACCEL_ASSIGN(sizes[i], ReadSize(row, i));
    }
    if (name.empty()) name = fmt::format("layer{}", layers_.size() + 1);
    if (name.size() > kMaxLayerNameBytes) {
      return Invalid("the name {} is longer than the limit of {} bytes", Quote(name),
                     kMaxLayerNameBytes);
    }
    WarnOfExtraCells(row);
    if (columns_->gemm) return layers_.AddGemm(std::move(name), sizes[0], sizes[1], sizes[2]);

    ConvShape shape{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6]};
    if (name.find("DP") == std::string::npos) return layers_.AddConv(std::move(name), shape);
    const uint64_t channels = std::exchange(shape.channels, 1);
    for (uint64_t channel = 0; channel < channels; ++channel) {
      ACCEL_TRY(layers_.AddConv(fmt::format("{}.channel{}", name, channel), shape));
    }
    return absl::OkStatus();
  }

  void WarnOfExtraCells(const CsvRow& row) {
    const TopologyColumns& columns = *columns_;
    for (size_t i = 0; i < row.size(); ++i) {
      if (i == columns.name || std::ranges::count(columns.sizes, i) > 0) continue;
      const std::string_view title = i < columns.titles.size() ? columns.titles[i] : kNoTitle;
      if (title.empty() && i == 0) continue;                 // A data frame's row number.
      if (title.empty() && row[i].starts_with('#')) return;  // A note runs to the end of the row.
      if (!ExtraCellMatters(title, WithoutNote(row[i])) || !warned_.insert(i).second) continue;
      warnings_.push_back(
          fmt::format("{}: column {} ({}): {} is not modelled; the column is ignored", Place(),
                      i + 1, title.empty() ? "unnamed" : Quote(title), Quote(row[i])));
    }
  }

  static constexpr std::string_view kNoTitle{};

  std::string_view name_;
  size_t line_ = 1;
  char separator_ = ',';
  std::optional<TopologyColumns> columns_;
  std::optional<CsvRow> unknown_header_;
  LayerList layers_;
  std::vector<std::string> warnings_;
  std::set<size_t> warned_;
  bool warned_of_header_ = false;
  bool warned_of_totals_ = false;
};

}  // namespace

absl::StatusOr<Network> ParseTopology(std::string_view bytes, std::string_view name) {
  if (bytes.size() > kMaxTopologyBytes) {
    return Invalid("{}: larger than the limit of {} bytes", Printable(name), kMaxTopologyBytes);
  }
  const std::string text = NormalizeText(bytes);
  if (text.find('\0') != std::string::npos) {
    return Invalid("{}: not a text file; save the topology as CSV", Printable(name));
  }
  return TopologyReader(name).Read(text);
}

}  // namespace accelstat
