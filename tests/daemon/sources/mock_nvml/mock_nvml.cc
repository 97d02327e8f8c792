// A stand-in for libnvidia-ml.so.1. Each call is answered from a file below $MOCK_NVML, where GPU N
// has the folder N. A missing file means "not supported", and the text "error N" that code.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr int kUnsupported = 3, kNotFound = 6, kTooSmall = 7;

struct Gpu {
} gpus[8];

struct Answer {
  int code = kUnsupported;
  std::vector<uint64_t> numbers;
};

Answer Read(const std::string& name) {
  const char* folder = std::getenv("MOCK_NVML");
  std::ifstream file(std::string(folder != nullptr ? folder : "") + "/" + name);
  Answer answer;
  if (std::string word; file.peek() == 'e') {
    file >> word >> answer.code;
  } else if (file.is_open()) {
    answer = {0, {std::istream_iterator<uint64_t>(file), {}}};
  }
  return answer;
}

Answer Read(Gpu* gpu, const std::string& name) {
  return Read(std::to_string(gpu - gpus) + "/" + name);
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

// Triples of a pid, a timestamp and a percentage; pid 0 is an idle sample. A real driver gives each
// process's mean over the samples in question, with the time of its last one.
int GiveFromRing(const Answer& ring, uint64_t after_us, uint32_t* count, uint64_t* out) {
  const bool means = Read("each_sample").code != 0;
  std::map<std::pair<uint64_t, uint64_t>, std::pair<uint64_t, uint64_t>> found;
  uint64_t samples = 0;
  for (size_t i = 0; i < ring.numbers.size(); i += 3) {
    const uint64_t pid = ring.numbers[i], at_us = ring.numbers[i + 1];
    if (at_us <= after_us) continue;
    ++samples;
    if (pid == 0) continue;
    auto& [last_us, sum] = found[{pid, means ? 0 : at_us}];
    last_us = at_us;
    sum += ring.numbers[i + 2];
  }
  *count = 0;
  for (const auto& [key, use] : found) {
    const uint64_t sample[4] = {key.first, use.first,
                                means && samples > 0 ? use.second / samples : use.second};
    std::memcpy(out + size_t{4} * (*count)++, sample, sizeof sample);
  }
  return found.empty() ? kNotFound : 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int nvmlInit_v2() { return Read("init").code; }
int nvmlDeviceGetCount_v2(uint32_t* count) { return Give(Read("count"), count); }
int nvmlDeviceGetHandleByIndex_v2(uint32_t index, Gpu** gpu) {
  *gpu = &gpus[index];
  return 0;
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
int nvmlDeviceGetComputeRunningProcesses_v3(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(Read(gpu, "compute"), count, out);
}
int nvmlDeviceGetGraphicsRunningProcesses_v2(Gpu* gpu, uint32_t* count, char* out) {
  return GiveProcesses(Read(gpu, "graphics"), count, out);
}
int nvmlDeviceGetUtilizationRates(Gpu* gpu, uint32_t* out) { return Give(Read(gpu, "busy"), out); }
int nvmlDeviceGetMemoryInfo(Gpu* gpu, uint64_t* out) { return Give(Read(gpu, "memory"), out); }
int nvmlDeviceGetPowerUsage(Gpu* gpu, uint32_t* out) { return Give(Read(gpu, "power_mw"), out); }
int nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, uint64_t* out) {
  return Give(Read(gpu, "energy_mj"), out);
}

// From `ring`, or from pairs of a pid and its percentage, which each call finds anew.
int nvmlDeviceGetProcessUtilization(Gpu* gpu, uint64_t* out, uint32_t* count, uint64_t after_us) {
  if (const Answer ring = Read(gpu, "ring"); ring.code == 0)
    return GiveFromRing(ring, after_us, count, out);
  const Answer answer = Read(gpu, "samples");
  if (answer.code != 0) return answer.code;
  if (answer.numbers.empty()) return kNotFound;
  *count = static_cast<uint32_t>(answer.numbers.size() / 2);
  for (size_t i = 0; i < *count; ++i) {
    const uint64_t sample[4] = {answer.numbers[2 * i], after_us + 1, answer.numbers[2 * i + 1]};
    std::memcpy(out + 4 * i, sample, sizeof sample);
  }
  return 0;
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
