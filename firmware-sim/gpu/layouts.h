// NVML's structures, under names of our own. tools/test-nvml checks them against NVIDIA's header.
#pragma once

#include <cstdint>

namespace accelstat::gpu {

// A structure with a version begins with its size and that version.
template <typename Struct>
constexpr uint32_t VersionOf(uint32_t version) {
  return sizeof(Struct) | version << 24;
}

enum ValueType : int32_t { kUnsignedInt = 1, kUnsignedLongLong = 3 };

struct PciInfo {
  char short_id[16];
  uint32_t domain, bus, device, device_id, subsystem_id;
  char id[32];  // Only in the third version.
};

struct Memory {
  uint64_t total, free, used;
};

struct Memory2 {
  uint32_t version;
  uint64_t total, reserved, free, used;
};

struct Utilization {
  uint32_t gpu, memory;
};

struct Temperature {
  uint32_t version;
  int32_t sensor, celsius;
};

struct FieldValue {
  uint32_t field, scope;
  int64_t at_us, latency_us;
  int32_t type, code;
  uint64_t value;
};

struct ProcessInfo {
  uint32_t pid;
  uint64_t memory_bytes;
  uint32_t gpu_instance, compute_instance;  // Not in the first version.
};

struct DeviceSample {
  uint64_t at_us, value;
};

struct ProcessSample {
  uint32_t pid;
  uint64_t at_us;
  uint32_t sm, memory, encoder, decoder;
};

struct AccountingStats {
  uint32_t gpu_percent, memory_percent;
  uint64_t peak_bytes, time_ms, start_us;
  uint32_t running, reserved[5];
};

struct Event {
  void* gpu;
  uint64_t type, data;
  uint32_t gpu_instance, compute_instance;  // Not in the first version.
};

}  // namespace accelstat::gpu
