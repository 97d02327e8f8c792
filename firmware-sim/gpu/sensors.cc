// NVML's calls for the present figures of a whole GPU.
#include <span>

#include "firmware-sim/gpu/layouts.h"
#include "firmware-sim/gpu/pages.h"

namespace accelstat::gpu {
namespace {

constexpr int kSensorOfTheDie = 0;
constexpr int kSmClock = 1, kClockKinds = 4;  // The graphics clock is 0.
constexpr uint32_t kEnergyField = 83, kMeanPowerField = 185, kPowerField = 186;

uint64_t FreeBytes(const State& state) {
  return state.total_bytes - state.reserved_bytes - state.used_bytes;
}

// Nothing is encoded or decoded.
int GiveIdleEngine(Gpu* gpu, uint32_t* percent, uint32_t* period_us) {
  const int code = Give(gpu, kUtilization, period_us, &State::period_us);
  return code != kSuccess ? code : Give(gpu, kUtilization, percent, [](const State&) { return 0; });
}

int GiveClock(Gpu* gpu, int kind, uint32_t* out, uint32_t State::*figure) {
  if (kind < 0 || kind >= kClockKinds) return kInvalidArgument;
  return kind <= kSmClock ? Give(gpu, kDevice, out, figure) : kNotSupported;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
ACCEL_NVML nvmlDeviceGetUtilizationRates(Gpu* gpu, Utilization* out) {
  return Give(gpu, kUtilization, out, [](const State& state) {
    return Utilization{state.percent, 0};
  });
}
ACCEL_NVML nvmlDeviceGetEncoderUtilization(Gpu* gpu, uint32_t* percent, uint32_t* period_us) {
  return GiveIdleEngine(gpu, percent, period_us);
}
ACCEL_NVML nvmlDeviceGetDecoderUtilization(Gpu* gpu, uint32_t* percent, uint32_t* period_us) {
  return GiveIdleEngine(gpu, percent, period_us);
}

// The first version counts the driver's reserve as used.
ACCEL_NVML nvmlDeviceGetMemoryInfo(Gpu* gpu, Memory* out) {
  return Give(gpu, kMemory, out, [](const State& state) {
    return Memory{state.total_bytes, FreeBytes(state), state.reserved_bytes + state.used_bytes};
  });
}
ACCEL_NVML nvmlDeviceGetMemoryInfo_v2(Gpu* gpu, Memory2* out) {
  if (out != nullptr && out->version != VersionOf<Memory2>(2)) return kVersionMismatch;
  return Give(gpu, kMemory, out, [out](const State& state) {
    return Memory2{out->version, state.total_bytes, state.reserved_bytes, FreeBytes(state),
                   state.used_bytes};
  });
}

ACCEL_NVML nvmlDeviceGetPowerUsage(Gpu* gpu, uint32_t* out) {
  return Give(gpu, kPower, out, &State::power_mw);
}
ACCEL_NVML nvmlDeviceGetEnforcedPowerLimit(Gpu* gpu, uint32_t* out) {
  return Give(gpu, kDevice, out, &State::limit_mw);
}
ACCEL_NVML nvmlDeviceGetPowerManagementLimit(Gpu* gpu, uint32_t* out) {
  return nvmlDeviceGetEnforcedPowerLimit(gpu, out);
}
ACCEL_NVML nvmlDeviceGetPowerManagementDefaultLimit(Gpu* gpu, uint32_t* out) {
  return nvmlDeviceGetEnforcedPowerLimit(gpu, out);
}
ACCEL_NVML nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, uint64_t* out) {
  return Give(gpu, kEnergy, out, &State::energy_mj);
}

// Each field has a return code of its own.
ACCEL_NVML nvmlDeviceGetFieldValues(Gpu* gpu, int count, FieldValue* out) {
  if (count < 0) return kInvalidArgument;
  return Ask(gpu, kDevice, out, [&](const State& state) {
    for (FieldValue& value : std::span(out, static_cast<size_t>(count))) {
      value = {value.field, value.scope,  static_cast<int64_t>(state.now_us),
               0,           kUnsignedInt, kNotSupported};
      if (value.field == kEnergyField) {
        value.type = kUnsignedLongLong;
        value.code = state.errors[kEnergy];
        value.value = state.energy_mj;
      } else if (value.field == kPowerField || value.field == kMeanPowerField) {
        value.code = state.errors[kPower];
        value.value = state.power_mw;
      }
    }
    return kSuccess;
  });
}

ACCEL_NVML nvmlDeviceGetTemperature(Gpu* gpu, int sensor, uint32_t* out) {
  return sensor == kSensorOfTheDie ? Give(gpu, kTemperature, out, &State::celsius)
                                   : kInvalidArgument;
}
ACCEL_NVML nvmlDeviceGetTemperatureV(Gpu* gpu, Temperature* out) {
  if (out == nullptr || out->sensor != kSensorOfTheDie) return kInvalidArgument;
  if (out->version != VersionOf<Temperature>(1)) return kVersionMismatch;
  return Give(gpu, kTemperature, &out->celsius, &State::celsius);
}

ACCEL_NVML nvmlDeviceGetClockInfo(Gpu* gpu, int kind, uint32_t* out) {
  return GiveClock(gpu, kind, out, &State::clock_mhz);
}
ACCEL_NVML nvmlDeviceGetMaxClockInfo(Gpu* gpu, int kind, uint32_t* out) {
  return GiveClock(gpu, kind, out, &State::top_clock_mhz);
}
// P0 is the fastest state, and P8 is that of an idle GPU.
ACCEL_NVML nvmlDeviceGetPerformanceState(Gpu* gpu, int* out) {
  return Give(gpu, kDevice, out,
              [](const State& state) { return state.clock_mhz == state.top_clock_mhz ? 0 : 8; });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace accelstat::gpu
