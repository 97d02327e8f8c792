"""Unchanged pynvml and gpustat on a virtual GPU. tools/test-nvml runs this."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.accel(gpu="h100", devices=2, clock="2026-03-01")

PYNVML = """
import json, time
from pynvml import *
nvmlInit()
gpu = nvmlDeviceGetHandleByUUID(nvmlDeviceGetUUID(nvmlDeviceGetHandleByIndex(0)))
a_second_ago = time.time_ns() // 1000 - 10**6
events = nvmlEventSetCreate()
nvmlDeviceRegisterEvents(gpu, nvmlEventTypeXidCriticalError, events)
try:
    nvmlDeviceGetFanSpeed(gpu)
except NVMLError_NotSupported:
    fan = "none"
print(json.dumps(dict(
    name=nvmlDeviceGetName(gpu),
    bus=nvmlDeviceGetPciInfo(gpu).busId,
    busy=nvmlDeviceGetUtilizationRates(gpu).gpu,
    used=nvmlDeviceGetMemoryInfo(gpu, nvmlMemory_v2).used,
    processes=[(p.pid, p.usedGpuMemory) for p in nvmlDeviceGetComputeRunningProcesses(gpu)],
    shares=[(s.pid, s.smUtil) for s in nvmlDeviceGetProcessUtilization(gpu, a_second_ago)],
    samples=[s.sampleValue.uiVal for s in nvmlDeviceGetSamples(gpu, 1, 0)[1]],
    milliwatts=nvmlDeviceGetPowerUsage(gpu),
    millijoules=nvmlDeviceGetTotalEnergyConsumption(gpu),
    field=nvmlDeviceGetFieldValues(gpu, [NVML_FI_DEV_POWER_INSTANT])[0].value.uiVal,
    mhz=nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_SM),
    xid=nvmlEventSetWait(events, 1000).eventData,
    accounted=nvmlDeviceGetAccountingPids(gpu),
    fan=fan,
)))
"""


def output(accel, *command):
    return json.loads(subprocess.check_output(command, env=os.environ | accel.env))


def test_pynvml(accel):
    use = accel.use(uid=1001, job="slurm:7", busy=0.25, memory="30GiB")
    accel.advance("2h")
    accel.inject("xid", xid=63)
    milliwatts = 70_000 + 630_000 // 4
    assert output(accel, sys.executable, "-c", PYNVML) == dict(
        name="NVIDIA H100 80GB HBM3 (simulated)",
        bus="00000000:01:00.0",
        busy=25,
        used=30 << 30,
        processes=[[use.pid, 30 << 30]],
        shares=[[use.pid, 25]],
        samples=[25] * 50,
        milliwatts=milliwatts,
        millijoules=milliwatts * 7200,
        field=milliwatts,
        mhz=1980,
        xid=63,
        accounted=[use.pid],
        fan="none",
    )


def test_gpustat(accel):
    use = accel.use(uid=1001, job="slurm:7", busy=0.25, memory="30GiB")
    accel.advance("2h")
    busy, idle = output(accel, "gpustat", "--json")["gpus"]
    assert (busy["utilization.gpu"], idle["utilization.gpu"]) == (25, 0)
    assert (busy["memory.used"], busy["memory.total"]) == (30 << 10, 80 << 10)
    assert (busy["power.draw"], idle["power.draw"]) == (227, 70)
    assert [(p["pid"], p["gpu_memory_usage"]) for p in busy["processes"]] == [(use.pid, 30 << 10)]
    with accel.inject("off-bus", device=1):
        assert "lost" in output(accel, "gpustat", "--json")["gpus"][1]["name"]
