// Picks the rows of hex dumps out of a text, and checks that they follow on from each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/dump/hex_row.h"
#include "proto/dump/text_lines.h"

namespace accelstat {

// A row and its place. Its bytes are in the order printed.
struct HexRun {
  std::vector<uint8_t> bytes;
  size_t group = 0;
  uint64_t line = 0;
  uint64_t copies = 1;  // More when a `*` follows.
  bool starts_dump = false;
  bool checked = false;  // Its dump has offsets, so a missing line would show.
};

class HexScanner {
 public:
  // All `*` lines together stand for at most this, and a page for each line read.
  static constexpr uint64_t kMaxRepeatedBytes = 16 << 20;

  explicit HexScanner(TextLines& lines) : lines_(lines) {}

  // False at the end or after an error.
  bool Next(HexRun& run);
  const absl::Status& status() const { return status_; }

 private:
  enum class Step : uint8_t { kIgnore, kContinue, kStart };
  enum class Labels : uint8_t {
    kNone,
    kOffsets,
    kAddresses,
    kHashed,  // The kernel scrambles each address that it prints, unless told not to.
  };

  absl::StatusOr<Step> Classify(std::string_view line);
  absl::StatusOr<Step> ClassifyLabelled(std::string_view line);
  absl::StatusOr<Step> ClassifyAddress();
  absl::StatusOr<Step> FollowOn(std::string_view line);
  absl::Status Reach(uint64_t label);
  absl::Status Finish() const;
  void Accept(Step step);
  bool FitsDump() const;
  bool Checked() const { return labels_ == Labels::kOffsets || labels_ == Labels::kAddresses; }

  TextLines& lines_;
  HexRow row_;
  HexRun held_;  // The latest row, kept until the next one has confirmed its length.
  absl::Status status_;
  bool done_ = false;
  bool first_line_ = true;
  bool saw_record_text_ = false;
  uint64_t repeated_bytes_ = 0;

  // The current dump.
  uint64_t rows_ = 0;
  Labels labels_ = Labels::kNone;
  LinePrefix prefix_;
  bool colon_ = false;
  size_t row_bytes_ = 0;
  size_t group_ = 0;
  uint64_t first_label_ = 0;
  uint64_t next_label_ = 0;
  bool star_ = false;
};

}  // namespace accelstat
