#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/base/text_decoder.h"

namespace accelstat {

// Whether the start of a file is text, give or take a few stray bytes.
bool LooksLikeText(Bytes start);

// Streams the lines of a text, as TextDecoder reads it. The window must outlive it.
class TextLines {
 public:
  static constexpr size_t kMaxLineBytes = 1 << 20;
  static constexpr size_t kAheadBytes = 128 << 10;

  explicit TextLines(ByteWindow& window) : decoder_(window) {}

  // The next line that is not blank: trimmed, in UTF-8, without terminal colours. Valid until the
  // next call. Nothing at the end or after an error.
  std::optional<std::string_view> Next();

  // About kAheadBytes of the lines that follow, or all. Valid until the next call of Next.
  std::string_view Ahead() const { return rest_; }

  uint64_t number() const { return number_; }
  const absl::Status& status() const { return status_; }

 private:
  // Adds whole lines to `rest_`. Returns false at the end or after an error.
  bool Refill();

  TextDecoder decoder_;
  std::string unfinished_;  // The start of a line whose end is not decoded yet.
  std::string chunk_;
  std::string_view rest_;  // The end of `chunk_` that Next has not returned.
  bool ended_ = false;
  uint64_t number_ = 0;
  absl::Status status_;
};

}  // namespace accelstat
