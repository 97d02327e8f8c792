#include "daemon/faces/socket/record_stream.h"

#include "driver/ledger/saved_totals.h"
#include "driver/report/buffer_codec.h"
#include "driver/report/messages.h"

namespace accelstat {
namespace {

constexpr size_t kRecordPageBytes = 64 << 10;
constexpr size_t kMaxRecordBacklog = 16 << 20;  // Besides the starting totals.
constexpr auto kLastSamplePatience = std::chrono::seconds(1);

accel::v1::SavedTotals StartingTotals(const Device& device) {
  accel::v1::SavedTotals totals = SaveTotals(device.ledger(), false);
  *totals.mutable_device() = SaveInfo(device.info());
  return totals;
}

}  // namespace

auto RecordStream::IfAlive(void (RecordStream::*method)()) {
  return [weak = weak_from_this(), method](const auto&...) {
    if (const std::shared_ptr<RecordStream> self = weak.lock()) ((*self).*method)();
  };
}

absl::StatusOr<std::shared_ptr<RecordStream>> RecordStream::Start(
    Loop& loop, Connection& connection, Device& device, const accel::v1::Request& request) {
  const uint64_t duration_ns = request.record().duration_ns();
  if (duration_ns > kMaxDurationNs) return Invalid("a recording may last ten years");
  ACCEL_TRY(connection.budget().Check({price::kRecording}));
  auto stream = std::make_shared<RecordStream>(loop, connection, device, request.id());
  device.AddTap(stream);
  if (duration_ns > 0) {
    After(stream->deadline_, std::chrono::nanoseconds(duration_ns),
          stream->IfAlive(&RecordStream::Finish));
  }
  stream->Offer();
  stream->Sample();
  return stream;
}

RecordStream::RecordStream(Loop& loop, Connection& connection, Device& device, uint64_t id)
    : connection_(connection),
      device_(device),
      id_(id),
      next_sample_(loop),
      deadline_(loop),
      lease_(connection.budget().Overdraw({price::kRecording})),
      writer_({&device.ledger().chip(), device.ledger().metrics_version(),
               ToNs(std::chrono::system_clock::now().time_since_epoch()), kRecordingVersion},
              StartingTotals(device), [this](std::string_view bytes) { Queue(bytes); }) {
  // A report without usage, for how the device is at the start.
  writer_.AddReport(0, SaveReport({.condition = device.condition()}, SavedFor::kRecording));
  backlog_limit_ = backlog_bytes_ + kMaxRecordBacklog;
}

void RecordStream::Sample() {
  if (state_ != State::kRecording) return;
  After(next_sample_, std::chrono::nanoseconds(kRecordingPeriodNs), IfAlive(&RecordStream::Sample));
  device_.sampler().Refresh(Freshness::kNow, [](const absl::Status&) {});
}

void RecordStream::Finish() {
  if (state_ != State::kRecording) return;
  state_ = State::kLastSample;
  After(deadline_, kLastSamplePatience, IfAlive(&RecordStream::End));
  device_.sampler().Refresh(Freshness::kExact, IfAlive(&RecordStream::End));
}

void RecordStream::End() {
  if (!listening()) return;
  state_ = State::kEnded;
  writer_.End(ElapsedNs());
  Offer();
}

void RecordStream::OnReport(const Report& report) {
  const uint64_t time_ns = ElapsedNs();
  for (const auto& buffer : BuffersOf(report.firmware ? *report.firmware : FirmwareMetrics())) {
    if (!HasRoom(buffer.size())) return;
    writer_.AddBuffer(time_ns, buffer);
    Offer();
  }
  if (!listening()) return;
  const accel::v1::SavedReport saved = SaveReport(report, SavedFor::kRecording);
  if (!HasRoom(saved.ByteSizeLong())) return;
  writer_.AddReport(time_ns, saved);
  Offer();
}

// If there is none, the recording ends.
bool RecordStream::HasRoom(size_t bytes) {
  if (!listening()) return false;
  const bool over_budget =
      backlog_bytes_ > kRecordPageBytes && !connection_.budget().Affords(bytes);
  if (backlog_bytes_ > backlog_limit_ || over_budget) state_ = State::kFellBehind;
  return listening();
}

void RecordStream::OnReset() {
  if (!listening()) return;
  writer_.AddReset(ElapsedNs());
  Offer();
}

void RecordStream::Queue(std::string_view bytes) {
  if (backlog_.empty() || backlog_.back().size() + bytes.size() > kRecordPageBytes) {
    backlog_.emplace_back();
  }
  backlog_.back().append(bytes);
  backlog_bytes_ += bytes.size();
  lease_.SetBytes(price::kRecording + backlog_bytes_);
}

// Each page is a whole reply, which the connection asks for when it has room.
void RecordStream::Offer() {
  if (std::exchange(offered_, true)) return;
  connection_.SendPages(id_, [weak = weak_from_this()](accel::v1::Response& page) {
    if (const std::shared_ptr<RecordStream> self = weak.lock()) self->FillPage(page);
    return false;
  });
}

void RecordStream::FillPage(accel::v1::Response& page) {
  offered_ = false;
  if (backlog_.empty()) {
    page = StatusResponse(id_, Error(absl::StatusCode::kResourceExhausted,
                                     "the client fell over {} MiB behind, or past its budget; "
                                     "record to a faster disk or pipe",
                                     kMaxRecordBacklog >> 20));
    state_ = State::kSent;
    return;
  }
  backlog_bytes_ -= backlog_.front().size();
  lease_.SetBytes(price::kRecording + backlog_bytes_);
  page.mutable_record_chunk()->set_data(std::move(backlog_.front()));
  backlog_.pop_front();
  if (!backlog_.empty() || state_ == State::kFellBehind) return Offer();
  if (state_ != State::kEnded) return;
  page.mutable_record_chunk()->set_last(true);
  state_ = State::kSent;
}

}  // namespace accelstat
