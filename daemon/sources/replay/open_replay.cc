// Reads the files of --replay. What has times goes on a tape if --speed or --loop asks for them,
// and the rest is counted at once.
#include <spdlog/spdlog.h>

#include "daemon/config.h"
#include "daemon/sources/devices.h"
#include "driver/sources/replay/replay.h"
#include "driver/sources/replay/replay_source.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

struct LoadedReplay {
  Past past;
  std::optional<DeviceInfo> recorded;
  Condition condition;
};

absl::StatusOr<LoadedReplay> LoadReplay(const Config& config, Tape* tape) {
  RateLimit log_limit;
  Ledger totals(*config.device.chip);
  Bookings history;
  JobRoom room;
  Replayer::Options options{.form = config.replay_form, .chip_given = config.chip_given};
  options.warn = [](const std::string& warning) { spdlog::warn(warning); };
  options.rejected = [&log_limit](const std::string& problem) {
    if (log_limit.Allow()) spdlog::warn(problem);
  };
  if (tape != nullptr) {
    options.timed = [tape](const RecordingChunk& chunk) { return tape->Add(chunk); };
  }
  options.counted = [&](const Report& report) { history.Add(0, report, room); };

  Replayer replayer(totals, std::move(options));
  for (const std::string& path : config.replay_files) {
    if (tape != nullptr) tape->StartRecording();
    const absl::Status status = replayer.AddFile(path);
    if (absl::IsDataLoss(status) && replayer.read_recording()) {
      spdlog::error(Message(status));
      continue;
    }
    ACCEL_TRY(status);
    if (tape != nullptr && !replayer.read_recording()) {
      spdlog::warn(
          "{}: has no times, so it is counted once, at the start; 'accelctl record' keeps times",
          Printable(path));
    }
  }
  for (const std::string& warning : ReplayWarnings(totals)) spdlog::warn(warning);
  return LoadedReplay{
      {std::move(totals), std::move(history)}, replayer.recorded(), replayer.condition()};
}

}  // namespace

absl::Status OpenReplay(const Config& config, Devices& devices) {
  if (config.replay_files.empty()) return Invalid("a replay needs files; give --replay FILE");
  const bool timed = config.speed || config.replay_loop;
  const auto tape = std::make_shared<Tape>();
  ACCEL_ASSIGN(LoadedReplay loaded, LoadReplay(config, timed ? tape.get() : nullptr));
  const auto past = std::make_shared<const Past>(std::move(loaded.past));
  const bool repeat = config.replay_loop && tape->length_ns() > 0;
  if (config.replay_loop && !repeat) {
    spdlog::warn("--loop: the input takes no time, so it is played once");
  }
  std::optional<ReplaySource::Pace> pace;
  if (timed) pace = {config.speed.value_or(1), repeat};
  for (uint32_t i = 0; i < config.devices; ++i) {
    DeviceOptions options = devices.next_options();
    options.chip = &past->totals.chip();
    devices.Add(
        std::make_unique<ReplaySource>(options, tape, pace, loaded.recorded, loaded.condition),
        past);
  }
  return absl::OkStatus();
}

}  // namespace accelstat
