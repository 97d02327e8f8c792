#include "proto/dump/hex_scanner.h"

#include <algorithm>
#include <utility>

#include "proto/base/text.h"
#include "proto/dump/record_words.h"

namespace accelstat {
namespace {

// An address this close to the one expected belongs to the same dump.
constexpr uint64_t kNearBytes = 64 << 10;

bool IsAddress(const HexRow& row) { return row.label_digits == 16 || *row.label >= 1 << 24; }

absl::Status DamagedLine(std::string_view line) {
  return Invalid("damaged hex line {}; repair it or take the dump again", Quote(line));
}

absl::Status RecordTextError() {
  return Invalid("this is a list of records, not a dump; `accelctl encode` turns it into one");
}

// The line without its offset, if it starts with a word of the record text.
std::string RecordLine(std::string_view line) {
  if (line.starts_with("0x")) line = Trim(line.substr(std::min(line.find(' '), line.size())));
  const std::string lower = Lower(line.substr(0, 32));
  const std::string word = lower.substr(0, lower.find_first_of(" \t"));
  return word == kBufferWord || FindRecordSyntax(word) != nullptr ? lower : "";
}

}  // namespace

bool HexScanner::Next(HexRun& run) {
  while (!done_) {
    const std::optional<std::string_view> line = lines_.Next();
    if (!line) {
      status_ = Finish();
      break;
    }
    const absl::StatusOr<Step> step = Classify(*line);
    if (!line->starts_with('#')) first_line_ = false;
    if (!step.ok()) {
      status_ = At(fmt::format("line {}", lines_.number()), step.status());
      // The fault may lie in the row before, if that has lost or gained digits.
      if (held_.bytes.size() != row_bytes_ || rows_ == 1) held_.bytes.clear();
      break;
    }
    if (*step == Step::kIgnore) continue;
    std::swap(run, held_);
    Accept(*step);
    if (!run.bytes.empty()) return true;
  }
  done_ = true;
  run = std::exchange(held_, {});
  return !run.bytes.empty();
}

absl::Status HexScanner::Finish() const {
  ACCEL_TRY(lines_.status());
  if (star_) {
    return Invalid("line {}: the dump ends after a '*', without the offset that it runs to",
                   lines_.number());
  }
  if (rows_ > 0 || first_line_) return absl::OkStatus();
  if (saw_record_text_) return RecordTextError();
  return Invalid(
      "no hex dump in this text; expected binary buffers, or the output of xxd, hexdump -C or "
      "print_hex_dump");
}

absl::StatusOr<HexScanner::Step> HexScanner::Classify(std::string_view line) {
  const std::optional<size_t> body = rows_ > 0 ? prefix_.Match(line) : std::nullopt;
  if (body) {
    const std::string_view rest = Trim(line.substr(*body));
    if (rest == "*") {
      const bool zeros = std::all_of(held_.bytes.begin(), held_.bytes.end(), std::logical_not());
      if (!Checked()) return Invalid("'*' in a dump without offsets; dump again with every line");
      if (colon_ && !zeros) return Invalid("the line of zeros that this '*' repeats is missing");
      star_ = true;
      return Step::kIgnore;
    }
    if (Checked() && !colon_ && rest.size() >= 7) {  // hexdump ends with the length.
      if (const std::optional<uint64_t> end = ParseInteger<uint64_t>(rest, 16)) {
        ACCEL_TRY(Reach(*end));
        return Step::kIgnore;
      }
    }
    if (labels_ == Labels::kNone && ParseRowAt(line, *body, row_) && FitsDump()) {
      return held_.bytes.size() == row_bytes_ ? Step::kContinue : Step::kStart;
    }
  }
  if (rows_ == 0) {
    const std::string words = RecordLine(line);
    saw_record_text_ = saw_record_text_ || !words.empty();
    // The hex of a raw buffer must not pass for a dump.
    if (first_line_ && (words.starts_with("buffer raw") || words.starts_with("buffer version="))) {
      return RecordTextError();
    }
  }
  if (ParseLabelledRow(line, row_)) {
    absl::StatusOr<Step> step = ClassifyLabelled(line);
    if (!step.ok() || *step != Step::kIgnore) return step;
  }
  const bool found = FindUnlabelledRow(line, row_);
  const bool label_in_prefix = body && Checked() && row_.prefix.size() > *body + 1;
  if (found && !star_ && !label_in_prefix && RowStartsBuffer(row_)) return Step::kStart;
  if (body && ResemblesRow(line.substr(*body), group_)) return DamagedLine(line);
  if (found && labels_ == Labels::kNone) return Step::kStart;
  // xxd -p with a row length of the user's choice.
  if (first_line_ && ParseRowAt(line, 0, row_) && row_.group == row_.bytes.size()) {
    return Step::kStart;
  }
  return Step::kIgnore;
}

absl::StatusOr<HexScanner::Step> HexScanner::ClassifyLabelled(std::string_view line) {
  const uint64_t label = *row_.label;
  if (Checked() && (label == next_label_ || (star_ && !row_.damaged))) return FollowOn(line);
  // Other messages have "NUMBER: NUMBER" in them too.
  const bool familiar = row_.prefix.empty() || (rows_ > 0 && prefix_.Match(line));
  if (row_.damaged) {
    if (label == 0 && row_.bytes.size() >= 4) return DamagedLine(line);
    return Step::kIgnore;
  }
  const bool hashed = labels_ == Labels::kHashed || (labels_ == Labels::kAddresses && rows_ == 1);
  if (!familiar && row_.bytes.size() < (label == 0 ? 8 : 16) && !RowStartsBuffer(row_)) {
    return Step::kIgnore;
  }
  if (hashed && label != 0) return ClassifyAddress();
  if (label == 0) return Step::kStart;
  if (labels_ == Labels::kAddresses) return ClassifyAddress();
  if (labels_ == Labels::kOffsets && row_.label_digits != 16) return FollowOn(line);
  if (IsAddress(row_) || label % kUsageBufferBytes == 0) return Step::kStart;
  return Invalid("the dump starts at offset {:#x}: its first lines are missing or damaged", label);
}

// A row whose address is not the next one.
absl::StatusOr<HexScanner::Step> HexScanner::ClassifyAddress() {
  const uint64_t label = *row_.label;
  const bool may_follow = held_.bytes.size() == row_bytes_ && FitsDump();
  const bool header = RowStartsBuffer(row_);
  if (labels_ == Labels::kHashed) {
    return may_follow && !(header && label == first_label_) ? Step::kContinue : Step::kStart;
  }
  const bool near = label - next_label_ + kNearBytes < 2 * kNearBytes && label != first_label_;
  if (header) return Step::kStart;
  if (near) ACCEL_TRY(Reach(label));
  if (rows_ > 1 || !may_follow) return Step::kStart;
  labels_ = Labels::kHashed;
  return Step::kContinue;
}

absl::StatusOr<HexScanner::Step> HexScanner::FollowOn(std::string_view line) {
  ACCEL_TRY(Reach(*row_.label));
  if (row_.damaged || !FitsDump()) return DamagedLine(line);
  return Step::kContinue;
}

// Checks that the bytes so far, with those that a `*` stands for, end at `label`.
absl::Status HexScanner::Reach(uint64_t label) {
  const uint64_t gap = label - next_label_;
  if (star_ && label > next_label_ && gap % held_.bytes.size() == 0) {
    if (gap > kMaxRepeatedBytes + lines_.number() * kUsageBufferBytes - repeated_bytes_) {
      return Invalid("'*' stands for {} bytes, past the limit of {} MiB; use the binary file", gap,
                     kMaxRepeatedBytes >> 20);
    }
    repeated_bytes_ += gap;
    held_.copies += gap / held_.bytes.size();
    next_label_ = label;
  }
  star_ = false;
  if (label == next_label_) return absl::OkStatus();
  return Invalid("offset {:#x} where {:#x} should follow line {}: a line is {}", label, next_label_,
                 held_.line, label > next_label_ ? "missing or cut" : "repeated or out of order");
}

// A last row may be one short group (xxd) or single bytes (the kernel).
bool HexScanner::FitsDump() const {
  const size_t size = row_.bytes.size();
  if (row_.group == group_) return size <= row_bytes_;
  return size < row_bytes_ && row_.group < group_ && (row_.group == 1 || row_.group == size);
}

void HexScanner::Accept(Step step) {
  if (step == Step::kStart) {
    rows_ = 0;
    labels_ = !row_.label ? Labels::kNone : IsAddress(row_) ? Labels::kAddresses : Labels::kOffsets;
    prefix_ = LinePrefix(row_.prefix);
    colon_ = row_.colon;
    row_bytes_ = row_.bytes.size();
    group_ = row_.group;
    first_label_ = row_.label.value_or(0);
  }
  ++rows_;
  next_label_ = row_.label.value_or(0) + row_.bytes.size();
  held_.bytes.swap(row_.bytes);
  held_.group = row_.group;
  held_.line = lines_.number();
  held_.copies = 1;
  held_.starts_dump = step == Step::kStart;
  held_.checked = Checked();
}

}  // namespace accelstat
