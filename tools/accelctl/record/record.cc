#include <csignal>

#include "proto/base/file.h"
#include "proto/base/time.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {
namespace {

// After a signal, SIGALRM ends the program if its output blocks for this long.
constexpr unsigned kStuckOutputSeconds = 15;

volatile std::sig_atomic_t stop_signalled = 0;

void CatchStopSignals() {
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    if (stop_signalled == 0) alarm(kStuckOutputSeconds);
    stop_signalled = 1;
  };
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// Receives the chunks of one recording from the daemon.
class RecordingFeed {
 public:
  RecordingFeed(Client& client, uint32_t device, std::chrono::nanoseconds duration)
      : client_(client) {
    request_.set_device(device);
    request_.mutable_record()->set_duration_ns(ToNs(duration));
    id_ = client_.Send(request_);
    if (duration.count() > 0) ends_ = Clock::now() + duration;
  }

  absl::StatusOr<accel::v1::RecordChunk> Next() {
    const Clock::time_point asked = Clock::now();
    for (;;) {
      if (stop_signalled != 0) Stop();
      auto reply = client_.Receive(id_, std::chrono::milliseconds(50));
      if (reply.ok()) {
        accepted_ = true;
        return std::move(*reply->mutable_record_chunk());
      }
      if (!absl::IsDeadlineExceeded(reply.status())) return reply.status();
      // Idle firmware sends nothing, so time out only before the first chunk or after the end.
      const Clock::time_point owed_since = accepted_ ? std::max(asked, ends_) : asked;
      if (Clock::now() - Client::kDefaultTimeout > owed_since) return reply.status();
    }
  }

 private:
  void Stop() {
    alarm(kStuckOutputSeconds);
    if (request_.has_stop_record()) return;
    request_.mutable_stop_record()->set_record_id(id_);
    client_.Send(request_);
    ends_ = Clock::now();
  }

  Client& client_;
  accel::v1::Request request_;
  uint64_t id_;
  Clock::time_point ends_ = Clock::time_point::max();
  bool accepted_ = false;
};

// Returns the size of the file.
absl::StatusOr<uint64_t> SaveRecording(RecordingFeed& feed, const std::string& path) {
  // Get a chunk before creating the file, so that a refusal leaves an old file intact.
  ACCEL_ASSIGN(accel::v1::RecordChunk chunk, feed.Next());
  ACCEL_ASSIGN(FileWriter file, FileWriter::Create(path, 0600));  // It has names that users chose.
  for (uint64_t bytes = 0;;) {
    file.Write(chunk.data());
    ACCEL_TRY(file.Flush());
    bytes += chunk.data().size();
    if (chunk.last()) {
      ACCEL_TRY(file.Close());
      return bytes;
    }
    auto next = feed.Next();
    if (!next.ok()) {
      return At(fmt::format("{} is cut short after {} bytes", Printable(path), bytes),
                next.status());
    }
    chunk = *std::move(next);
  }
}

}  // namespace

Run DeclareRecord(Options& options) {
  struct Args {
    std::string file;
    std::chrono::nanoseconds duration{};
  };
  const auto args = std::make_shared<Args>();
  options.Text("file", "FILE", args->file, "Where to write; - is standard output");
  options.Parsed("--duration", "TIME", args->duration, ParseSeconds,
                 "Wall time. Default: until SIGINT or SIGTERM");
  return [args, &options](const Globals& globals) -> absl::StatusOr<int> {
    if (options.Given("--duration") && args->duration.count() == 0) {
      return WrongUsage("--duration must be above 0; leave it out to record until a signal");
    }
    if (args->file == "-" && (globals.json || isatty(STDOUT_FILENO) != 0)) {
      return WrongUsage("a recording is binary: name a file, or redirect it and leave out --json");
    }
    ACCEL_ASSIGN(Client client, globals.Connect());
    CatchStopSignals();
    const uint32_t device = globals.device_or_first();
    RecordingFeed feed(client, device, args->duration);
    ACCEL_ASSIGN(const uint64_t bytes, SaveRecording(feed, args->file));
    if (const auto list = client.Devices(device); list.ok()) {
      WarnIfStale(list->devices(static_cast<int>(device)));
    }
    if (globals.json) PrintJson({{"file", args->file}, {"bytes", bytes}});
    return 0;
  };
}

}  // namespace accelstat
