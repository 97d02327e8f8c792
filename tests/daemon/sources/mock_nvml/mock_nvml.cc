// A stand-in for libnvidia-ml.so.1, after nvml.h. Each call is answered from a file below
// $MOCK_NVML, where GPU N has the folder N. A missing file means "not supported", and the text
// "error N" that code. The file N/lost gives its code to every call about that GPU. While NVML has
// a GPU open, the file N/open exists.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int kUninitialized = 1, kInvalid = 2, kUnsupported = 3, kNotFound = 6, kTooSmall = 7,
              kWrongVersion = 25;
constexpr uint64_t kKeptUs = 10'000'000;
constexpr size_t kKeptSamples = 72;

struct Gpu {
} gpus[8];
std::atomic<int> starts = 0;

struct Answer {
  int code = kUnsupported;
  std::vector<uint64_t> numbers;
};

std::string PathOf(const std::string& name) {
  const char* folder = std::getenv("MOCK_NVML");
  return std::string(folder != nullptr ? folder : "") + "/" + name;
}

std::string NameOf(const Gpu* gpu, const std::string& name) {
  return std::to_string(gpu - gpus) + "/" + name;
}

Answer Read(const std::string& name) {
  std::ifstream file(PathOf(name));
  Answer answer;
  if (std::string word; file.peek() == 'e') {
    file >> word >> answer.code;
  } else if (file.is_open()) {
    answer = {0, {std::istream_iterator<uint64_t>(file), {}}};
  }
  return answer;
}

Answer Read(Gpu* gpu, const std::string& name) {
  if (starts == 0) return {kUninitialized, {}};
  const Answer lost = Read(NameOf(gpu, "lost"));
  return lost.code != 0 && lost.code != kUnsupported ? lost : Read(NameOf(gpu, name));
}

template <typename Number>
int Give(const Answer& answer, Number* out) {
  for (const uint64_t number : answer.numbers) *out++ = static_cast<Number>(number);
  return answer.code;
}

// Pairs of a pid and its memory, in entries of as many bytes as the file `entry_bytes` says.
int GiveProcesses(const Answer& answer, uint32_t* count, char* out) {
  if (answer.code != 0) return answer.code;
  const uint32_t room = *count;
  *count = static_cast<uint32_t>(answer.numbers.size() / 2);
  if (*count > room) return kTooSmall;
  uint64_t entry_bytes = 24;
  Give(Read("entry_bytes"), &entry_bytes);
  for (size_t i = 0; i < *count; ++i) {
    const uint64_t entry[4] = {answer.numbers[2 * i], answer.numbers[2 * i + 1], UINT64_MAX};
    std::memcpy(out + i * entry_bytes, entry, entry_bytes);
  }
  return 0;
}

struct Sample {
  uint64_t pid, at_us, percent;
};

// The file `ring` has triples of a pid (0 for none), a timestamp and a percentage. The driver has
// those of the last 10 s, by the file `now_us` or else by the wall clock.
int ReadRing(Gpu* gpu, uint64_t after_us, std::vector<Sample>& ring) {
  const Answer answer = Read(gpu, "ring");
  auto now_us = static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch() /
                                      std::chrono::microseconds(1));
  Give(Read("now_us"), &now_us);
  for (size_t i = 0; i + 2 < answer.numbers.size(); i += 3) {
    const uint64_t at_us = answer.numbers[i + 1];
    if (at_us <= after_us || at_us > now_us || at_us + kKeptUs <= now_us) continue;
    ring.push_back({answer.numbers[i], at_us, answer.numbers[i + 2]});
    if (ring.size() > kKeptSamples) ring.erase(ring.begin());
  }
  return answer.code;
}

template <size_t kWords>
int GiveList(const std::vector<std::array<uint64_t, kWords>>& list, uint32_t* count, void* out) {
  if (list.empty()) return kNotFound;
  const uint32_t room = std::exchange(*count, static_cast<uint32_t>(list.size()));
  if (list.size() > room) return kTooSmall;
  std::memcpy(out, list.data(), list.size() * sizeof list[0]);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int nvmlInit_v2() {
  const int code = Read("init").code;
  if (code == 0) ++starts;
  return code;
}
int nvmlShutdown() {
  if (starts == 0) return kUninitialized;
  if (--starts > 0) return 0;
  for (const Gpu& gpu : gpus) std::remove(PathOf(NameOf(&gpu, "open")).c_str());
  return 0;
}
int nvmlDeviceGetCount_v2(uint32_t* count) { return Give(Read("count"), count); }
int nvmlDeviceGetHandleByIndex_v2(uint32_t index, Gpu** gpu) {
  if (index >= std::size(gpus)) return kInvalid;
  *gpu = &gpus[index];
  const std::ofstream mark(PathOf(NameOf(*gpu, "open")), std::ios::app);
  return Read(*gpu, "serial").code;
}
int nvmlDeviceGetUUID(Gpu* gpu, char* text, uint32_t size) {
  uint32_t serial = 0;
  const int code = Give(Read(gpu, "serial"), &serial);
  std::snprintf(text, size, "GPU-%08u", serial);
  return code;
}
int nvmlDeviceGetName(Gpu*, char* text, uint32_t size) {
  std::snprintf(text, size, "Mock GPU");
  return 0;
}
int nvmlDeviceGetPciInfo_v3(Gpu* gpu, uint32_t* out) { return Give(Read(gpu, "pci"), out + 4); }
int nvmlDeviceGetMPSComputeRunningProcesses_v3(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(Read(gpu, "mps"), count, out);
}
int nvmlDeviceGetComputeRunningProcesses_v3(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(Read(gpu, "compute"), count, out);
}
int nvmlDeviceGetGraphicsRunningProcesses_v2(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(Read(gpu, "graphics"), count, out);
}
int nvmlDeviceGetUtilizationRates(Gpu* gpu, uint32_t* out) { return Give(Read(gpu, "busy"), out); }
// From the total, the driver's reserve, and what is free and used.
int nvmlDeviceGetMemoryInfo_v2(Gpu* gpu, uint64_t* out) {
  if (static_cast<uint32_t>(out[0]) != (40 | 2 << 24)) return kWrongVersion;
  return Give(Read(gpu, "memory"), out + 1);
}
int nvmlDeviceGetEnforcedPowerLimit(Gpu* gpu, uint32_t* out) {
  return Give(Read(gpu, "limit_mw"), out);
}
int nvmlDeviceGetPowerUsage(Gpu* gpu, uint32_t* out) { return Give(Read(gpu, "power_mw"), out); }
int nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, uint64_t* out) {
  return Give(Read(gpu, "energy_mj"), out);
}

int nvmlDeviceGetSamples(Gpu* gpu, int type, uint64_t after_us, int* value_type, uint32_t* count,
                         void* out) {
  constexpr int kGpuUtilization = 1, kUnsignedInt = 1;
  std::vector<Sample> ring;
  if (const int code = ReadRing(gpu, after_us, ring); code != 0) return code;
  std::vector<std::array<uint64_t, 2>> list;
  list.reserve(ring.size());
  for (const Sample& sample : ring) {
    list.push_back({sample.at_us, type == kGpuUtilization ? sample.percent : 0});
  }
  *value_type = kUnsignedInt;
  return GiveList(list, count, out);
}

// Each process's mean over the samples in question, with the time of its last one.
int nvmlDeviceGetProcessUtilization(Gpu* gpu, void* out, uint32_t* count, uint64_t after_us) {
  std::vector<Sample> ring;
  if (const int code = ReadRing(gpu, after_us, ring); code != 0) return code;
  std::map<uint64_t, Sample> sums;
  for (const Sample& sample : ring) {
    if (sample.pid == 0 || sample.percent == 0) continue;
    sums[sample.pid].at_us = sample.at_us;
    sums[sample.pid].percent += sample.percent;
  }
  std::vector<std::array<uint64_t, 4>> list;
  list.reserve(sums.size());
  for (const auto& [pid, sum] : sums)
    list.push_back({pid, sum.at_us, sum.percent / ring.size(), 0});
  return GiveList(list, count, out);
}

// From a percentage and the start in microseconds since 1970.
int nvmlDeviceGetAccountingStats(Gpu* gpu, uint32_t pid, uint64_t* out) {
  const Answer answer = Read(gpu, "accounting/" + std::to_string(pid));
  if (answer.code != 0) return answer.code;
  const uint64_t stats[7] = {answer.numbers[0], 0, 0, answer.numbers[1], 1};
  std::memcpy(out, stats, sizeof stats);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
