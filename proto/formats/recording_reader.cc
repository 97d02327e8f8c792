#include <optional>

#include "accel/v1/accel.pb.h"
#include "proto/formats/recording.h"

namespace accelstat {
namespace {

class RecordingReader {
 public:
  RecordingReader(ByteWindow& window, const RecordingVisitor& visit)
      : window_(window), visit_(visit) {}

  absl::Status Read() {
    ACCEL_ASSIGN(const std::optional<Bytes> lead, Take(kRecordingMagic.size() + sizeof(uint32_t)));
    if (!lead) return Cut();
    if (!AsText(*lead).starts_with(kRecordingMagic)) return Damaged("a wrong magic");
    const auto version = Load<uint32_t>(lead->data() + kRecordingMagic.size());
    if (version == 0) return Damaged("format version 0");
    if (version > kRecordingVersion) {
      return Error(absl::StatusCode::kUnimplemented,
                   "the recording has format version {}, and this program reads up to {}; use a "
                   "newer accelstat",
                   version, kRecordingVersion);
    }
    info_.version = version;
    while (last_.type != ChunkType::kEnd) {
      ACCEL_ASSIGN(const bool whole, ReadChunk());
      if (!whole) return Cut();
    }
    chunk_at_ = window_.offset();
    if (window_.Peek(1).empty()) return window_.status();
    return Damaged("bytes follow the end mark (give each recording as a file of its own)");
  }

 private:
  // `size` bytes that their checksum vouches for, or nothing at the end of the input.
  absl::StatusOr<std::optional<Bytes>> Take(size_t size) {
    const Bytes bytes = window_.Peek(size + sizeof crc_);
    window_.Skip(bytes.size());
    if (bytes.size() < size + sizeof crc_) return std::optional<Bytes>();
    crc_ = ExtendCrc(crc_, bytes.first(size));
    if (crc_ != Load<uint32_t>(bytes.data() + size)) return Damaged("a wrong checksum");
    return std::optional(bytes.first(size));
  }

  absl::StatusOr<bool> ReadChunk() {
    chunk_at_ = window_.offset();
    ACCEL_ASSIGN(const std::optional<Bytes> head_bytes, Take(sizeof(ChunkHead)));
    if (!head_bytes) return false;
    const auto head = Load<ChunkHead>(head_bytes->data());
    ACCEL_TRY(CheckHead(head));
    const uint64_t offset = window_.offset();
    ACCEL_ASSIGN(const std::optional<Bytes> payload, Take(head.length));
    if (!payload) return false;
    last_.time_ns = head.time_ns;
    Bytes whole = *payload;
    if (head.type == ChunkType::kMore || in_parts_) whole = AsBytes(parts_.append(AsText(whole)));
    in_parts_ = head.type == ChunkType::kMore;
    if (in_parts_) return true;
    ACCEL_TRY(ReadPayload(head.type, whole));
    last_.type = head.type;
    ACCEL_TRY(visit_.on_chunk({head.type, head.time_ns, whole, offset, info_, counts_, report_}));
    parts_.clear();
    return true;
  }

  bool started() const { return last_.type >= ChunkType::kCounts; }

  bool MayComeNext(ChunkType type) const {
    using enum ChunkType;
    if (info_.chip == nullptr) return type == kStart;
    if (type == kMore || type == kReport) return info_.version >= 2 && (type == kMore || started());
    if (type == kCounts) return !started();
    if (in_parts_) return false;
    return started() ? type >= kBuffer && type <= kEnd : type == kTotals;
  }

  absl::Status CheckHead(const ChunkHead& head) const {
    if (!MayComeNext(head.type)) {
      return Damaged(fmt::format("an unexpected chunk type, {}", static_cast<uint32_t>(head.type)));
    }
    const bool is_mark = head.type == ChunkType::kReset || head.type == ChunkType::kEnd;
    const size_t limit = is_mark ? 0 : kUsageBufferBytes;
    if (head.length > limit) {
      return Damaged(fmt::format("a chunk of {} bytes, over its limit of {}", head.length, limit));
    }
    if (parts_.size() + head.length > kMaxRecordedMessageBytes) {
      return Damaged(fmt::format("a message of over {} MiB", kMaxRecordedMessageBytes >> 20));
    }
    if (head.time_ns < last_.time_ns) return Damaged("a time that goes back");
    if (head.time_ns > (started() ? kMaxRecordedNs : 0)) {
      return Damaged("a time out of range");
    }
    return absl::OkStatus();
  }

  absl::Status ReadPayload(ChunkType type, Bytes payload) {
    if (type == ChunkType::kStart) {
      constexpr size_t kNameAt = sizeof(uint64_t) + sizeof(uint32_t);
      if (payload.size() <= kNameAt) return Damaged("a start that names no chip");
      info_.wall_start_ns = Load<uint64_t>(payload.data());
      info_.metrics_version = Load<uint32_t>(payload.data() + sizeof(uint64_t));
      ACCEL_ASSIGN(info_.chip, ChipFromStored(AsText(payload.subspan(kNameAt))));
    } else if (type == ChunkType::kTotals) {
      if (!ReadBufferHeader(payload).ok()) return Damaged("a bad buffer in the starting totals");
    } else if (type == ChunkType::kCounts) {
      if (!counts_.ParseFromString(std::string(AsText(payload))) || counts_.buffers_size() > 0 ||
          counts_.has_files() || counts_.baselines_size() + counts_.high_time_bits_size() > 0) {
        return Damaged("bad counts in the starting totals");
      }
    } else if (type == ChunkType::kReport) {
      if (!report_.ParseFromArray(payload.data(), static_cast<int>(payload.size())) ||
          report_.buffers_size() + report_.baselines_size() > 0) {
        return Damaged("a bad report");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Damaged(std::string_view what) const {
    return Error(absl::StatusCode::kDataLoss,
                 "offset {0} ({0:#x}): the recording is damaged: {1}; it is read up to there",
                 chunk_at_, what);
  }

  absl::Status Cut() const {
    ACCEL_TRY(window_.status());
    visit_.on_cut(fmt::format(
        "the recording is cut short after {0} bytes{1}; it is read up to offset {2} "
        "({2:#x})",
        window_.offset(), started() ? "" : ", before its starting totals are whole", chunk_at_));
    return absl::OkStatus();
  }

  ByteWindow& window_;
  const RecordingVisitor& visit_;
  uint32_t crc_ = 0;
  uint64_t chunk_at_ = 0;
  ChunkHead last_{};  // Its type is never kMore.
  bool in_parts_ = false;
  std::string parts_;
  RecordingInfo info_;
  accel::v1::SavedTotals counts_;
  accel::v1::SavedReport report_;
};

}  // namespace

bool IsRecording(Bytes start) {
  const std::string_view text = AsText(start).substr(0, kRecordingMagic.size());
  size_t wrong = 0;
  for (size_t i = 0; i < text.size(); ++i) wrong += text[i] != kRecordingMagic[i] ? 1u : 0u;
  return !text.empty() && wrong <= (text.size() == kRecordingMagic.size() ? 1u : 0u);
}

absl::Status ReadRecording(ByteWindow& window, const RecordingVisitor& visit) {
  return RecordingReader(window, visit).Read();
}

}  // namespace accelstat
