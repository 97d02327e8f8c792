// Compiled by tools/test-nvml, which has NVIDIA's header.
#include <nvml.h>

#include <cstddef>

#include "firmware-sim/gpu/layouts.h"
#include "proto/abi/gpu_page.h"

using namespace accelstat::gpu;

#define SAME(Ours, Theirs, ours, theirs)                            \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&                   \
                offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))

SAME(PciInfo, nvmlPciInfo_t, short_id, busIdLegacy);
SAME(PciInfo, nvmlPciInfo_t, domain, domain);
SAME(PciInfo, nvmlPciInfo_t, bus, bus);
SAME(PciInfo, nvmlPciInfo_t, device, device);
SAME(PciInfo, nvmlPciInfo_t, device_id, pciDeviceId);
SAME(PciInfo, nvmlPciInfo_t, subsystem_id, pciSubSystemId);
SAME(PciInfo, nvmlPciInfo_t, id, busId);
SAME(Memory, nvmlMemory_t, total, total);
SAME(Memory, nvmlMemory_t, free, free);
SAME(Memory, nvmlMemory_t, used, used);
SAME(Memory2, nvmlMemory_v2_t, version, version);
SAME(Memory2, nvmlMemory_v2_t, total, total);
SAME(Memory2, nvmlMemory_v2_t, reserved, reserved);
SAME(Memory2, nvmlMemory_v2_t, free, free);
SAME(Memory2, nvmlMemory_v2_t, used, used);
SAME(Utilization, nvmlUtilization_t, gpu, gpu);
SAME(Utilization, nvmlUtilization_t, memory, memory);
SAME(Temperature, nvmlTemperature_v1_t, sensor, sensorType);
SAME(Temperature, nvmlTemperature_v1_t, celsius, temperature);
SAME(FieldValue, nvmlFieldValue_t, field, fieldId);
SAME(FieldValue, nvmlFieldValue_t, scope, scopeId);
SAME(FieldValue, nvmlFieldValue_t, at_us, timestamp);
SAME(FieldValue, nvmlFieldValue_t, type, valueType);
SAME(FieldValue, nvmlFieldValue_t, code, nvmlReturn);
SAME(FieldValue, nvmlFieldValue_t, value, value);
SAME(ProcessInfo, nvmlProcessInfo_t, pid, pid);
SAME(ProcessInfo, nvmlProcessInfo_t, memory_bytes, usedGpuMemory);
SAME(ProcessInfo, nvmlProcessInfo_t, gpu_instance, gpuInstanceId);
SAME(ProcessInfo, nvmlProcessInfo_t, compute_instance, computeInstanceId);
SAME(DeviceSample, nvmlSample_t, at_us, timeStamp);
SAME(DeviceSample, nvmlSample_t, value, sampleValue);
SAME(ProcessSample, nvmlProcessUtilizationSample_t, pid, pid);
SAME(ProcessSample, nvmlProcessUtilizationSample_t, at_us, timeStamp);
SAME(ProcessSample, nvmlProcessUtilizationSample_t, sm, smUtil);
SAME(ProcessSample, nvmlProcessUtilizationSample_t, memory, memUtil);
SAME(ProcessSample, nvmlProcessUtilizationSample_t, encoder, encUtil);
SAME(ProcessSample, nvmlProcessUtilizationSample_t, decoder, decUtil);
SAME(AccountingStats, nvmlAccountingStats_t, gpu_percent, gpuUtilization);
SAME(AccountingStats, nvmlAccountingStats_t, peak_bytes, maxMemoryUsage);
SAME(AccountingStats, nvmlAccountingStats_t, time_ms, time);
SAME(AccountingStats, nvmlAccountingStats_t, start_us, startTime);
SAME(AccountingStats, nvmlAccountingStats_t, running, isRunning);
SAME(Event, nvmlEventData_t, gpu, device);
SAME(Event, nvmlEventData_t, type, eventType);
SAME(Event, nvmlEventData_t, data, eventData);
SAME(Event, nvmlEventData_t, gpu_instance, gpuInstanceId);

static_assert(sizeof(nvmlProcessInfo_v1_t) == offsetof(ProcessInfo, gpu_instance));
static_assert(VersionOf<Memory2>(2) == nvmlMemory_v2);
static_assert(VersionOf<Temperature>(1) == nvmlTemperature_v1);
static_assert(+kUnsignedInt == NVML_VALUE_TYPE_UNSIGNED_INT);
static_assert(+kUnsignedLongLong == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
static_assert(+kUninitialized == NVML_ERROR_UNINITIALIZED);
static_assert(+kInvalidArgument == NVML_ERROR_INVALID_ARGUMENT);
static_assert(+kNotSupported == NVML_ERROR_NOT_SUPPORTED);
static_assert(+kNotFound == NVML_ERROR_NOT_FOUND);
static_assert(+kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(+kDriverNotLoaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(+kTimeout == NVML_ERROR_TIMEOUT);
static_assert(+kGpuIsLost == NVML_ERROR_GPU_IS_LOST);
static_assert(+kVersionMismatch == NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
static_assert(+kUnknown == NVML_ERROR_UNKNOWN);
