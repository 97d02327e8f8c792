// Reads SCALE-Sim's topology files: sorts rows into headers, titles, summaries and layers.
#include <algorithm>
#include <set>

#include "firmware-sim/workload/dims.h"
#include "firmware-sim/workload/import/csv_row.h"
#include "firmware-sim/workload/import/topology_columns.h"
#include "firmware-sim/workload/import/warning_list.h"
#include "firmware-sim/workload/layers.h"
#include "firmware-sim/workload/network.h"
#include "firmware-sim/workload/summary_rows.h"
#include "proto/base/text.h"
#include "proto/base/text_decoder.h"

namespace accelstat {
namespace {

constexpr size_t kMaxLayerNameBytes = 256;

// A topology's size that is a name, or a product with names in it: "B", "4*H".
struct SymbolicCell {
  std::optional<uint64_t> value;     // If all of its names have one.
  std::vector<std::string> missing;  // Those that have none.
};

constexpr size_t kMaxSymbolicCellBytes = 256;

bool IsSymbol(std::string_view word) {
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0 &&
         std::ranges::all_of(word,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

// Both fields are empty if the cell is anything else.
SymbolicCell ParseSymbolicCell(std::string_view cell, Dims& dims) {
  cell = WithoutNote(cell);
  if (cell.size() > kMaxSymbolicCellBytes) return {};
  SymbolicCell parsed;
  uint64_t product = 1;
  for (std::string_view factor : Split(cell, '*')) {
    factor = Trim(factor);
    std::optional<uint64_t> value = ParseInteger<uint64_t>(factor);
    if (!value && !IsSymbol(factor)) return {};
    if (!value) value = dims.Find(factor);
    if (!value) parsed.missing.emplace_back(factor);
    product = SaturatingProduct(product, value.value_or(1));
  }
  if (parsed.missing.empty()) parsed.value = product;
  return parsed;
}

// Whether `text` has the three whole numbers of a layer, whatever separates them.
bool HoldsALayer(std::string_view text) {
  size_t numbers = 0;
  for (size_t at = 0; at < text.size() && numbers < 3;) {
    const size_t end = std::min(text.find_first_of(",;\t| \n", at), text.size());
    if (ParseInteger<uint64_t>(text.substr(at, end - at))) ++numbers;
    at = end + 1;
  }
  return numbers == 3;
}

// A row whose name is a spreadsheet error, such as "#REF!", is a layer and not a comment.
bool IsCommentLine(std::string_view line) {
  line = Trim(line);
  for (const std::string_view error : {"#REF!", "#NAME?", "#N/A", "#VALUE!", "#DIV/0!"}) {
    if (line.starts_with(error)) return false;
  }
  return line.starts_with('#');
}

// Too wordy for a layer's name: "Source: the paper".
bool ReadsLikeProse(std::string_view text) {
  return text.ends_with(':') || text.find(": ") != text.npos || std::ranges::count(text, ' ') >= 2;
}

class TopologyReader {
 public:
  TopologyReader(std::string_view name, Dims& dims) : name_(name), dims_(dims) {}

  absl::StatusOr<Network> Read(std::string_view text) && {
    absl::Status error;
    while (!text.empty()) {
      const char* start = text.data();
      const absl::Status status = ReadRow(text);
      if (!status.ok() && error.ok()) error = At(Place(), status);
      // After a name without a value, read on to ask for all such names at once.
      if (!error.ok() && (missing_.empty() || text.data() == start)) break;
      line_ += static_cast<size_t>(std::count(start, text.data(), '\n'));
    }
    if (!missing_.empty()) return Invalid("{}, or give {}", Message(error), DimFlags(missing_));
    ACCEL_TRY(error);
    if (layers_.size() == 0) {
      return Invalid("{}: no layers; expected a header such as 'Layer, M, N, K' and a row a layer",
                     Printable(name_));
    }
    return Network{std::string(name_), std::move(layers_).Take(),
                   std::move(warnings_).Take(Printable(name_) + ": ")};
  }

 private:
  std::string Place() const { return fmt::format("{}:{}", Printable(name_), line_); }

  template <typename... Args>
  void Warn(fmt::format_string<Args...> format, Args&&... args) {
    warnings_.Add(Place() + ": " + fmt::format(format, std::forward<Args>(args)...));
  }

  // True once for each column of a header.
  bool FirstWarningFor(size_t column) { return warned_columns_.insert(column).second; }

  absl::Status ReadRow(std::string_view& text) {
    if (text[0] == '\n') {
      text.remove_prefix(1);
      return absl::OkStatus();
    }
    if (!columns_) separator_ = GuessCsvSeparator(text);
    // A comment ends with its line whatever quotes it has, and may be the header.
    if (std::string_view line = text.substr(0, text.find('\n')); IsCommentLine(line)) {
      text.remove_prefix(line.size());
      if (columns_) return absl::OkStatus();
      const absl::StatusOr<CsvRow> row = TakeCsvRow(line, separator_);
      return row.ok() && IsTopologyHeader(*row) ? ReadHeader(*row) : absl::OkStatus();
    }
    size_t width = 0;
    ACCEL_ASSIGN(const CsvRow row, TakeCsvRow(text, separator_, &width));
    if (row.empty()) return absl::OkStatus();
    for (const std::string& cell : row) {
      if (cell.find('\n') == cell.npos || !HoldsALayer(cell)) continue;
      Warn("the quoted cell {} runs over several lines; if they are layers, close its quote",
           Quote(cell));
    }
    if (!columns_) return ReadPreamble(row, width);
    return IsLaterHeader(row, *columns_) ? ReadHeader(row) : ReadBodyRow(row, width);
  }

  // A row before the columns are known: a title, the header, or the first layer.
  absl::Status ReadPreamble(const CsvRow& row, size_t width) {
    if (IsTopologyHeader(row)) return ReadHeader(row);
    const auto numbers = std::ranges::count_if(
        row, [&](const auto& cell) { return ParseSizeCell(cell, separator_).value.has_value(); });
    if (CountFilledCells(row) < 4 && numbers < 2) {
      if (width > 2 || numbers > 0) layer_like_line_ = line_;
      return CheckTitle(row);
    }
    if (numbers == 0) {
      // Either a title or a header in other words; a better header may still come.
      unknown_header_ = row;
      return absl::OkStatus();
    }
    ACCEL_TRY(ChooseColumnsFor(row));
    return ReadBodyRow(row, width);
  }

  // Refuses a "title" that is really a layer written with another separator.
  static absl::Status CheckTitle(const CsvRow& row) {
    const auto cell = std::ranges::find_if(row, HoldsALayer);
    if (cell == row.end()) return absl::OkStatus();
    return Invalid(
        "{} looks like a layer in one cell; use one separator (comma, semicolon or tab) "
        "throughout, or start a comment with #",
        Quote(*cell));
  }

  absl::Status ReadHeader(const CsvRow& row) {
    if (columns_ && row == columns_->titles) return absl::OkStatus();
    ACCEL_ASSIGN(columns_, ColumnsFromHeader(row));
    warned_columns_.clear();
    if (!columns_->guessed) return absl::OkStatus();
    std::string order = "name";
    for (size_t i = 0; i < columns_->sizes.size(); ++i) {
      order += fmt::format(", {}", columns_->SizeName(i));
    }
    Warn("the header does not name each size once; reading columns as {}", order);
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
    if (layer_like_line_ > 0) {
      Warn("this is the first layer; line {} has too few sizes, and is skipped as a title",
           layer_like_line_);
    }
    columns_ = StandardColumns(cells < 8);
    return absl::OkStatus();
  }

  // `width` counts the empty cells at the row's end too.
  absl::Status ReadBodyRow(const CsvRow& row, size_t width) {
    const std::string_view name = CellAt(row, columns_->name);
    std::vector<std::optional<uint64_t>> sizes;
    sizes.reserve(columns_->sizes.size());
    for (const size_t column : columns_->sizes) {
      sizes.push_back(SizeIn(CellAt(row, column)).value);
    }
    if (std::ranges::none_of(sizes, [](const auto& size) { return size.has_value(); })) {
      ACCEL_TRY(CheckTitle(row));
      // A name followed by empty cells is a broken layer, unless it is missing or reads like prose.
      const bool no_name = name.empty() || ReadsLikeProse(name);
      if (CountFilledCells(row) <= 2 && (width <= 2 || no_name)) {
        if (layers_.size() > 0 || width > 2) {
          Warn("skipping {}, which has no sizes", Quote(name.empty() ? row.back() : name));
        }
        return absl::OkStatus();
      }
    }
    const SummaryRows::Verdict verdict = summaries_.Judge(name, sizes);
    const auto label = [name] { return name.empty() ? "the row with no name" : Quote(name); };
    if (verdict == SummaryRows::Verdict::kSummary) {
      Warn("skipping {} as a row of totals; rename it if it is a layer", label());
      return absl::OkStatus();
    }
    if (verdict == SummaryRows::Verdict::kDoubtful) {
      Warn("reading {} as a layer; if it is a row of totals, start its line with #", label());
    }
    return ReadLayer(row, std::string(name));
  }

  SizeCell SizeIn(std::string_view cell) {
    SizeCell size = ParseSizeCell(cell, separator_);
    if (!size.value && !size.ambiguous) size.value = ParseSymbolicCell(cell, dims_).value;
    return size;
  }

  void NoteMissingNames(const CsvRow& row) {
    for (const size_t column : columns_->sizes) {
      for (std::string& name : ParseSymbolicCell(CellAt(row, column), dims_).missing) {
        if (missing_.size() == kMaxDims || std::ranges::count(missing_, name) > 0) continue;
        missing_.push_back(std::move(name));
      }
    }
  }

  absl::StatusOr<uint64_t> ReadSize(const CsvRow& row, size_t column, std::string_view what) {
    const std::string_view cell = CellAt(row, column);
    const SizeCell size = SizeIn(cell);
    if (size.value && *size.value >= 1 && *size.value < kMaxLayerSide) {
      if (size.maybe_rounded && FirstWarningFor(column)) {
        Warn("column {} ({}): reading {} as {}; a spreadsheet may have rounded it", column + 1,
             what, Quote(cell), *size.value);
      }
      return *size.value;
    }
    if (!ParseSymbolicCell(cell, dims_).missing.empty()) NoteMissingNames(row);
    const std::string fault =
        size.ambiguous ? " may have a decimal mark or a thousands mark" : " is not a size";
    return Invalid("column {} ({}): {}; write a whole number from 1 to {}{}", column + 1, what,
                   cell.empty() ? "the cell is empty" : Quote(cell) + fault, kMaxLayerSide - 1,
                   cell.empty() ? ", or start the line with # if it is no layer" : "");
  }

  // Where the row has a stride across the width. SCALE-Sim v3 has "2:4" in the same place.
  std::optional<size_t> SecondStrideIn(const CsvRow& row) const {
    const std::string_view cell = WithoutNote(CellAt(row, columns_->stride_width));
    const bool titled = !CellAt(columns_->titles, columns_->stride_width).empty();
    if (cell.empty() || (!titled && !ParseSizeCell(cell, separator_).value)) return std::nullopt;
    return columns_->stride_width;
  }

  absl::Status ReadLayer(const CsvRow& row, std::string name) {
    ACCEL_TRY(CheckForSplitNumber(row));
    std::vector<uint64_t> sizes(columns_->sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      ACCEL_ASSIGN(sizes[i], ReadSize(row, columns_->sizes[i], columns_->SizeName(i)));
    }
    if (name.empty()) name = fmt::format("layer{}", layers_.size() + 1);
    if (name.size() > kMaxLayerNameBytes) {
      return Invalid("the name {} is longer than the limit of {} bytes", Quote(name),
                     kMaxLayerNameBytes);
    }
    WarnOfExtraCells(row);
    if (columns_->gemm) return layers_.AddGemm(std::move(name), sizes[0], sizes[1], sizes[2]);

    ConvShape shape{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6]};
    if (const std::optional<size_t> column = SecondStrideIn(row)) {
      ACCEL_ASSIGN(shape.stride_width, ReadSize(row, *column, "Stride Width"));
      if (CellAt(columns_->titles, column).empty() && FirstWarningFor(*column)) {
        Warn("column {} (unnamed): reading it as the stride across the width, as SCALE-Sim does",
             *column + 1);
      }
    }
    if (name.find("DP") == std::string::npos) return layers_.AddConv(std::move(name), shape);
    const uint64_t channels = std::exchange(shape.channels, 1);
    for (uint64_t channel = 0; channel < channels; ++channel) {
      ACCEL_TRY(layers_.AddConv(fmt::format("{}.channel{}", name, channel), shape));
    }
    return absl::OkStatus();
  }

  // Refuses an unquoted 1,024, which makes two cells and shifts the rest of its row.
  absl::Status CheckForSplitNumber(const CsvRow& row) const {
    const size_t usual = std::max(columns_->titles.size(), std::ranges::max(columns_->sizes) + 1);
    if (separator_ != ',' || !ParseSizeCell(CellAt(row, usual), ',').value) return absl::OkStatus();
    for (size_t i = std::ranges::min(columns_->sizes) + 1; i <= usual; ++i) {
      if (row[i].size() != 3 || row[i][0] != '0' || !ParseInteger<uint64_t>(row[i])) continue;
      return Invalid("column {}: {} is split over two cells; remove its comma", i,
                     Quote(row[i - 1] + "," + row[i]));
    }
    return absl::OkStatus();
  }

  void WarnOfExtraCells(const CsvRow& row) {
    const TopologyColumns& columns = *columns_;
    const std::optional<size_t> stride = SecondStrideIn(row);
    for (size_t i = 0; i < row.size(); ++i) {
      if (i == columns.name || i == stride || std::ranges::count(columns.sizes, i) > 0) continue;
      const std::string_view title = CellAt(columns.titles, i);
      if (title.empty() && i == 0) continue;                 // A data frame's row number.
      if (title.empty() && row[i].starts_with('#')) return;  // A note runs to the end of the row.
      if (!ExtraCellMatters(title, WithoutNote(row[i])) || !FirstWarningFor(i)) continue;
      Warn("column {} ({}): {} is not modelled; the column is ignored", i + 1,
           title.empty() ? "unnamed" : Quote(title), Quote(row[i]));
    }
  }

  std::string_view name_;
  Dims& dims_;
  std::vector<std::string> missing_;  // Symbolic sizes without a value.
  size_t line_ = 1;
  char separator_ = ',';
  std::optional<TopologyColumns> columns_;
  std::optional<CsvRow> unknown_header_;
  size_t layer_like_line_ = 0;  // Of a title that could be a broken layer, if no header follows.
  SummaryRows summaries_;
  LayerList layers_;
  WarningList warnings_;
  std::set<size_t> warned_columns_;
};

}  // namespace

absl::StatusOr<Network> ParseTopology(std::string_view bytes, std::string_view name, Dims& dims) {
  if (bytes.size() > kMaxTopologyBytes) {
    return Invalid("{}: larger than the limit of {} bytes", Printable(name), kMaxTopologyBytes);
  }
  ACCEL_ASSIGN(const std::string text, DecodeText(bytes, name));
  if (text.find('\0') != std::string::npos) {
    return Invalid("{}: not a text file; save the topology as CSV, or give a TFLite or ONNX model",
                   Printable(name));
  }
  return TopologyReader(name, dims).Read(text);
}

absl::StatusOr<Network> ParseTopology(std::string_view bytes, std::string_view name) {
  Dims none;
  return ParseTopology(bytes, name, none);
}

}  // namespace accelstat
