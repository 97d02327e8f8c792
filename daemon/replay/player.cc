#include "daemon/replay/player.h"

#include <spdlog/spdlog.h>

#include "driver/usage/replay.h"

namespace accelstat {

absl::StatusOr<std::unique_ptr<Player>> Player::Create(Loop&, const Config& config) {
  UsageStats stats(*config.device.chip);
  RateLimit log_limit;
  const auto log = [&log_limit](const std::string& problem) {
    if (log_limit.Allow()) spdlog::warn(problem);
  };
  for (const std::string& path : config.replay_files) {
    ACCEL_TRY(ReplayFile(path, config.replay_form, stats, log).status());
  }
  for (const std::string& warning : ReplayWarnings(stats)) spdlog::warn(warning);
  auto player = std::make_unique<Player>();
  for (Device::Options options = config.device; options.index < config.devices; ++options.index) {
    player->devices_.emplace_back(options, nullptr).Restore(stats, {}, 0, 0);
  }
  return player;
}

}  // namespace accelstat
