// The shared memory between a virtual GPU and our libnvidia-ml.so.1, version 1.
//
// The folder $ACCEL_GPU has a file for each GPU, named gpu0, gpu1 and so on, with one Page in it.
// Only the daemon writes it. `sequence` is odd while it does, so a reader copies the State and
// keeps the copy if the sequence was even and has not changed. The worst that a daemon can do is
// to die in a write, so a reader gives up after a while. Nothing here needs a library.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

namespace accelstat::gpu {

inline constexpr uint32_t kVersion = 1;
inline constexpr char kFolderVariable[] = "ACCEL_GPU";
// The name of every virtual GPU ends in this.
inline constexpr char kSimulatedMark[] = " (simulated)";

// NVIDIA's driver keeps the samples of the last 10 s, and no more than 72.
inline constexpr uint64_t kRingUs = 10'000'000;
inline constexpr uint32_t kMostSamples = 72;
inline constexpr uint32_t kMostProcesses = 512, kKeptXids = 64;

// NVML's return codes.
enum Code : int32_t {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kGpuIsLost = 15,
  kVersionMismatch = 25,
  kUnknown = 999,
};

// The parts that can fail by themselves. kDriver fails every call, and kDevice all on this GPU.
enum Part : uint8_t {
  kDriver,
  kDevice,
  kUtilization,
  kSamples,
  kProcesses,
  kAccounting,
  kMemory,
  kPower,
  kEnergy,
  kTemperature,
  kPartCount,
};

enum ProcessKind : uint32_t { kCompute = 1, kGraphics = 2, kMpsClient = 4 };

struct Process {
  uint32_t pid = 0;
  uint32_t kinds = kCompute;
  uint64_t memory_bytes = 0;
  uint64_t start_us = 0;      // 0 if accounting does not know it.
  uint32_t life_percent = 0;  // Its busy share since then.
  uint32_t unused = 0;
};

// The busy share since the sample before, and one process that was active in it, or 0.
struct Sample {
  uint64_t at_us = 0;
  uint32_t pid = 0, percent = 0;
};

// Times are in microseconds since 1970, by the GPU's simulated date.
struct State {
  char name[96] = "", uuid[48] = "";
  int32_t errors[kPartCount] = {};
  uint32_t pci_bus = 0;
  uint32_t unplugged = 0;
  uint32_t hung = 0;
  // How many Xids there have been, and whether the last one lasts. Number N is at N % kKeptXids.
  uint32_t xid_count = 0, xid_lasts = 0, xids[kKeptXids] = {};
  uint32_t process_entry_bytes = 24;  // Some R535 drivers write 32.

  uint32_t percent = 0, celsius = 0;
  uint32_t power_mw = 0, limit_mw = 0;
  uint32_t clock_mhz = 0, top_clock_mhz = 0;
  uint32_t period_us = 0;
  uint64_t now_us = 0;
  uint64_t energy_mj = 0;
  uint64_t total_bytes = 0, reserved_bytes = 0, used_bytes = 0;

  uint32_t sample_count = 0, process_count = 0;
  Sample samples[kMostSamples];  // The oldest first.
  Process processes[kMostProcesses];
};

struct Page {
  std::atomic<uint32_t> version, sequence;
  State state;
};

inline void Publish(const State& state, Page& page) {
  const uint32_t odd = page.sequence.load() | 1;
  page.sequence = odd;
  page.state = state;
  page.version = kVersion;
  page.sequence = odd + 1;
}

// False if a write got in the way.
inline bool TryCopy(const Page& page, State& copy) {
  const uint32_t before = page.sequence;
  std::memcpy(&copy, &page.state, sizeof copy);
  return before % 2 == 0 && page.version == kVersion && page.sequence == before;
}

}  // namespace accelstat::gpu
