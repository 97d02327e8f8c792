#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/faces/http/server.h"
#include "daemon/sources/kinds.h"
#include "daemon/store/host_table.h"
#include "driver/runtime/options.h"
#include "driver/sources/hardware/reader.h"
#include "driver/sources/replay/dump_reader.h"
#include "proto/chips/gpu_file.h"

namespace accelstat {

struct Config {
  // kEither mounts if it can, and else keeps plain files.
  enum class Files : uint8_t { kNone, kMount, kPlain, kEither } files = Files::kEither;
  std::string mount;  // Where the files go. Empty for the default.
  std::string socket;
  std::optional<gid_t> admin_group;
  std::vector<OpenSources> sources;
  HostRoots roots;
  std::string host_root;
  bool no_bpf = false;
  DeviceOptions device;
  uint32_t devices = 1;
  std::optional<double> speed;  // Set if --speed was given.
  std::string scenario;
  std::optional<GpuModel> gpu;
  std::vector<std::string> firmware_args;  // For the firmware that we start.
  std::vector<std::string> device_paths;   // Or firmware that someone else started.
  std::vector<std::string> replay_files;   // Or none.
  DumpForm replay_form = DumpForm::kDetect;
  bool replay_loop = false;
  bool chip_given = false;
  std::string state;
  HostNames host{HostName()};
  std::string fleet;
  Clock::duration fleet_interval = std::chrono::minutes(5);
  int lifeline = -1;
  HttpOptions http;
  uint32_t max_job_series = kDefaultJobSeries;

  // Where the pages of virtual GPUs are.
  std::string gpu_folder() const { return std::filesystem::absolute(socket + ".gpu"); }
};

// The configuration, or the status to exit with now.
std::variant<Config, int> ParseConfig(int argc, char** argv);

}  // namespace accelstat
