#include "proto/dump/hex_dump.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "proto/dump/framing.h"
#include "proto/dump/header_search.h"
#include "proto/dump/hex_scanner.h"

namespace accelstat {
namespace {

constexpr size_t kOrderSampleBytes = 32 << 10;

// How well a dump's first bytes read as buffers. Only aligned headers count: pairs of bytes in the
// wrong order look like a version 1 header one byte further on.
int OrderScore(Bytes bytes) {
  int score = HasHeaderShape(bytes) ? 1000 : ReadBufferHeader(bytes).ok() ? 2 : 0;
  for (size_t at = 4; at < bytes.size(); at += 4) score += IsBelievableHeader(bytes.subspan(at));
  return score;
}

// The bytes of one dump after another, and the lines that they came from.
class HexDumpSource {
 public:
  explicit HexDumpSource(HexScanner& scanner) : scanner_(scanner) { Advance(); }

  bool StartDump() {
    if (!more_) return false;
    run_.starts_dump = false;
    row_bytes_ = run_.bytes.size();
    offset_ = taken_ = 0;
    marks_.clear();
    ready_.clear();
    const bool grouped = run_.group > 1 && run_.group <= 16;
    std::vector<uint8_t> reversed;
    while (ready_.size() < kOrderSampleBytes && InDump()) {
      reversed.insert(reversed.end(), run_.bytes.begin(), run_.bytes.end());
      ReverseGroups(std::span(reversed).last(run_.bytes.size()), run_.group);
      TakeRow(false);
    }
    const int lead = grouped ? OrderScore(reversed) - OrderScore(ready_) : -1;
    if (lead != 0) reverse_ = lead > 0;  // Otherwise as in the dump before.
    if (reverse_) ready_.swap(reversed);
    return true;
  }

  size_t Read(std::span<uint8_t> space) {
    if (taken_ == ready_.size()) {
      ready_.clear();
      taken_ = 0;
      while (ready_.size() < kOrderSampleBytes && InDump()) TakeRow(reverse_);
    }
    const size_t count = std::min(space.size(), ready_.size() - taken_);
    std::copy_n(ready_.data() + taken_, count, space.data());
    taken_ += count;
    return count;
  }

  uint64_t LineAt(uint64_t offset) const {
    auto mark = std::upper_bound(marks_.begin(), marks_.end(), offset,
                                 [](uint64_t at, const Mark& m) { return at < m.offset; });
    if (mark != marks_.begin()) --mark;
    return mark->line + (offset - std::min(offset, mark->offset)) / mark->bytes_per_line;
  }

  // Without offsets, the only trace of a missing line is a last page that is one row short.
  bool SeemsToLackRow() const {
    return !checked_ && (offset_ + row_bytes_) % kUsageBufferBytes == 0 && row_bytes_ <= 32;
  }

 private:
  // From `offset` on, each line has the same number of bytes.
  struct Mark {
    uint64_t offset;
    uint64_t line;
    uint64_t bytes_per_line;
  };

  bool InDump() const { return more_ && !run_.starts_dump; }

  void Advance() {
    more_ = scanner_.Next(run_);
    copies_taken_ = 0;
  }

  void TakeRow(bool reverse) {
    const size_t size = run_.bytes.size();
    if (copies_taken_ == 0) MarkRun(size * run_.copies);
    ready_.insert(ready_.end(), run_.bytes.begin(), run_.bytes.end());
    if (reverse) ReverseGroups(std::span(ready_).last(size), run_.group);
    offset_ += size;
    checked_ = run_.checked;
    if (++copies_taken_ == run_.copies) Advance();
  }

  void MarkRun(uint64_t size) {
    if (marks_.empty() || marks_.back().bytes_per_line != size || LineAt(offset_) != run_.line) {
      marks_.push_back({offset_, run_.line, size});
    }
    while (marks_.size() > 1 && marks_[1].offset + 2 * ByteWindow::kBytes < offset_) {
      marks_.pop_front();
    }
  }

  HexScanner& scanner_;
  HexRun run_;
  bool more_ = false;
  uint64_t copies_taken_ = 0;
  bool reverse_ = false;
  bool checked_ = false;
  size_t row_bytes_ = 0;
  std::vector<uint8_t> ready_;
  size_t taken_ = 0;
  uint64_t offset_ = 0;
  std::deque<Mark> marks_;
};

}  // namespace

absl::Status VisitHexDumps(ByteWindow& text, DumpForm form, const DumpVisitor& visit) {
  TextLines lines(text);
  HexScanner scanner(lines);
  HexDumpSource source(scanner);
  absl::Status doubt;
  for (uint64_t base = 0; source.StartDump();) {
    ByteWindow window([&source](std::span<uint8_t> space) { return source.Read(space); });
    const DumpForm found = VisitBuffers(window, form, [&](const DumpBuffer& buffer) {
      visit({buffer.bytes, base + buffer.offset, source.LineAt(buffer.offset)});
    });
    if (form == DumpForm::kDetect && found == DumpForm::kPages && source.SeemsToLackRow()) {
      doubt.Update(Invalid(
          "line {}: the dump that ends here is one line short of whole pages, so a line seems to "
          "be missing; if none is, pass --form pages",
          source.LineAt(window.offset() - 1)));
    }
    base += window.offset();
  }
  return scanner.status().ok() ? doubt : scanner.status();
}

}  // namespace accelstat
