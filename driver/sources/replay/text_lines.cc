#include "driver/sources/replay/text_lines.h"

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat {
namespace {

// The length of the whole lines in `text`. A CR at the very end may be half of a CRLF.
size_t WholeLinesLength(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text.find_last_of("\r\n") + 1;
}

void RemoveColours(std::string& text) {
  size_t kept = text.find('\x1b');
  if (kept == std::string::npos) return;
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] == '\x1b' && text[at + 1] == '[') {
      const size_t end = text.find_first_not_of("0123456789;", at + 2);
      if (end != std::string::npos && (text[end] == 'm' || text[end] == 'K')) {
        at = end;
        continue;
      }
    }
    text[kept++] = text[at];
  }
  text.resize(kept);
}

}  // namespace

bool LooksLikeText(Bytes start) {
  if (start.empty() || HasUtf16Mark(start) || AsText(start) == "\uFEFF") return true;
  size_t plain = 0, stray = 0;
  uint8_t previous = ' ';
  for (const uint8_t c : start) {
    if ((c >= ' ' && c < 0x7F) || (c >= '\t' && c <= '\r') || c == '\x1b') {
      ++plain;
    } else if ((c < ' ' || c > 0xF4) && (c != 0 || previous != 0)) {
      ++stray;  // A crash leaves a run of zeros in a log, so a run counts once.
    }
    previous = c;
  }
  return stray * 20 < plain;
}

bool TextLines::Refill() {
  const absl::StatusOr<bool> more = decoder_.Append(unfinished_);
  status_ = more.status();
  if (unfinished_.size() > kMaxLineBytes && unfinished_.find_first_of("\r\n") > kMaxLineBytes) {
    const uint64_t line = number_ + 1 + static_cast<uint64_t>(std::ranges::count(rest_, '\n'));
    status_ = Invalid("line {}: longer than the limit of {} bytes", line, kMaxLineBytes);
  }
  if (!status_.ok()) return false;
  const size_t end = *more ? WholeLinesLength(unfinished_) : unfinished_.size();
  std::string lines = NormalizeText(std::string_view(unfinished_).substr(0, end));
  unfinished_.erase(0, end);
  RemoveColours(lines);
  chunk_.erase(0, chunk_.size() - rest_.size()).append(lines);
  rest_ = chunk_;
  return *more;
}

std::optional<std::string_view> TextLines::Next() {
  for (;;) {
    while (!ended_ && rest_.size() < kAheadBytes) ended_ = !Refill();
    if (rest_.empty()) return std::nullopt;
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    line = Trim(line);
    if (!line.empty()) return line;
  }
}

}  // namespace accelstat
