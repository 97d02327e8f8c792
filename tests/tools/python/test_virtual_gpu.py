"""Stated usage, and a virtual GPU as a program sees it through NVML."""

import ctypes
import os
import signal
import subprocess
import threading
from pathlib import Path

import accelstat
import pytest
from accelstat import errors
from checkout import examples

gpu = pytest.mark.accel(gpu="h100", devices=2, clock="2026-03-01")
both = pytest.mark.parametrize("kind", [{"gpu": "t4"}, {"chip": "rio"}], ids=["gpu", "edgetpu"])
HOUR_US = 3600 * 10**6
# NVML's return codes.
NOT_SUPPORTED, NOT_FOUND, TOO_SMALL, NO_DRIVER, TIMEOUT, LOST = 3, 6, 7, 9, 10, 15


class Nvml:
    """Calls the library as C does. A call gives its value, or minus its return code."""

    def __init__(self, folder):
        self.c = ctypes.CDLL(f"{folder}/libnvidia-ml.so.1")

    def value(self, name, *args, kind=ctypes.c_uint):
        out = kind()
        return -code if (code := getattr(self.c, name)(*args, ctypes.byref(out))) else out.value

    def gpu(self, index=0):
        handle = self.value("nvmlDeviceGetHandleByIndex_v2", index, kind=ctypes.c_void_p)
        return handle if handle < 0 else ctypes.c_void_p(handle)

    def energy_mj(self, gpu):
        return self.value("nvmlDeviceGetTotalEnergyConsumption", gpu, kind=ctypes.c_uint64)

    def shares(self, gpu, after_us=0):
        words, count = (ctypes.c_uint * 80)(), ctypes.c_uint(10)
        after = ctypes.c_uint64(after_us)
        code = self.c.nvmlDeviceGetProcessUtilization(gpu, words, ctypes.byref(count), after)
        return -code if code else {words[8 * i]: words[8 * i + 4] for i in range(count.value)}

    def watch(self, gpu):
        events = ctypes.c_void_p(self.value("nvmlEventSetCreate", kind=ctypes.c_void_p))
        assert self.c.nvmlDeviceRegisterEvents(gpu, ctypes.c_uint64(8), events) == 0
        return events

    def xid(self, events):
        event = (ctypes.c_uint64 * 4)()
        return -code if (code := self.c.nvmlEventSetWait_v2(events, event, 0)) else event[2]


@pytest.fixture
def nvml(accel, monkeypatch):
    monkeypatch.setenv("ACCEL_GPU", accel.env["ACCEL_GPU"])
    library = Nvml(accel.env["LD_LIBRARY_PATH"].split(":")[0])
    assert library.c.nvmlInit_v2() == 0
    yield library
    assert library.c.nvmlShutdown() == 0


def times(accel, figure="time_us"):
    return {row.job or row.uid: getattr(row, figure) for row in accel.report(per="job").rows}


def test_the_guides_examples(monkeypatch, capfd):
    monkeypatch.setenv("PATH", f"{Path(__file__).parent}:{os.environ['PATH']}")
    names: dict = {}
    for example in examples("guide/virtual-gpu.md"):
        exec(example, names)
    for name, test in names.items():
        if name.startswith("test_"):
            test()
    assert capfd.readouterr().out.startswith("25%, 1 process, 30 GiB\n")


@both
def test_uses_above_100_percent_share_the_device_and_each_day_has_its_part(kind):
    with accelstat.VirtualDevice(**kind, clock="2026-03-01") as accel:
        accel.use(uid=1001, job="slurm:1", busy=1, duration="2d")
        accel.use(uid=1002, busy=0.5, memory="1MiB", start="18h", duration="12h")
        accel.advance("3d")
        days = [(row.uid, row.time_us, row.held_share_us) for row in accel.report(by="day").rows]
        # For six hours of each day they get two thirds and one third, and hold half each.
        assert days == [(1001, 22 * HOUR_US, 21 * HOUR_US), (1002, 2 * HOUR_US, 3 * HOUR_US)] * 2
        assert times(accel, "memory_mib_s") == {"slurm:1": 0, 1002: 12 * 3600}


@both
def test_a_restart_keeps_the_totals_and_the_uses(kind):
    with accelstat.VirtualDevice(**kind, clock="2026-03-01") as accel:
        accel.use(job="slurm:1", busy=0.25, duration="3h")
        accel.use(job="slurm:2", busy=0.25, start="3h", duration="1h")
        accel.use(job="slurm:4", start="90m").end()
        with accel.use(job="slurm:3", busy=0.5):
            for _ in range(2):
                accel.advance("1h")
                old_pid = accel.pid
                accel.restart()
                assert accel.pid != old_pid
        accel.advance("5h")
        quarter = HOUR_US // 4
        assert times(accel) == {"slurm:1": 3 * quarter, "slurm:2": quarter, "slurm:3": HOUR_US}
        assert [row.time_us // quarter for row in accel.report(by="hour").rows] == [3, 3, 1, 1]


@both
def test_a_use_that_cannot_be_is_refused(kind):
    with accelstat.VirtualDevice(**kind) as accel:
        wrong: dict = dict(busy=25, job="7", uid=-1, duration=0, memory="lots")
        for name, bad in wrong.items():
            with pytest.raises(errors.InvalidArgument):
                accel.use(**{name: bad})
        with pytest.raises(errors.ResourceExhausted, match="out of memory"):
            accel.use(memory="1TiB", start="1h")
        accel.advance("1d")
        assert not accel.report().rows


def test_an_edge_tpu_shows_a_use_in_its_files_and_run_takes_a_job(accel):
    before = accelstat.get_dram_memory_view(accel.connection).total_bytes_allocated_per_bank
    with accel.use(uid=1001, busy=0.25, memory="64MiB"):
        accel.advance("400d")
        assert (accel.path / "usage/tpu_utilization").read_text() == "25\n"
        assert accelstat.get_dram_memory_view(accel.connection).total_bytes_allocated_per_bank
    assert accelstat.get_dram_memory_view(accel.connection).total_bytes_allocated_per_bank == before
    assert (accel.sysfs / "tpu_usage").read_text().split()[-1] == str(2400 * HOUR_US)
    accel.run("mobilenet", uid=1002, job="pod:a")
    assert times(accel)["pod:a"] > 0


@gpu
def test_every_figure_has_one_cause(accel, nvml):
    first = accel.use(uid=1001, busy=0.2, memory="10GiB")
    second = accel.use(uid=1002, busy=0.6)
    assert nvml.shares(nvml.gpu()) == -NOT_FOUND
    accel.advance("1h")
    shares = nvml.shares(nvml.gpu())
    # One sample in the 50 is 1.6 percent.
    assert shares == {first.pid: pytest.approx(20, abs=2), second.pid: pytest.approx(60, abs=2)}
    assert os.stat(f"/proc/{first.pid}").st_uid == os.geteuid()
    milliwatts = 70_000 + 630_000 * 8 // 10
    assert nvml.value("nvmlDeviceGetPowerUsage", nvml.gpu()) == milliwatts
    assert nvml.energy_mj(nvml.gpu()) == milliwatts * 3600
    assert nvml.energy_mj(nvml.gpu(1)) == 70_000 * 3600
    assert times(accel, "energy_uj") == {1001: 700 * HOUR_US // 5, 1002: 700 * HOUR_US * 3 // 5}
    warm, cool = (nvml.value("nvmlDeviceGetTemperature", nvml.gpu(i), 0) for i in (0, 1))
    assert warm > cool
    assert nvml.value("nvmlDeviceGetFanSpeed", nvml.gpu()) == -NOT_SUPPORTED
    none = ctypes.c_uint(0)
    processes = nvml.c.nvmlDeviceGetComputeRunningProcesses_v3
    assert (processes(nvml.gpu(), ctypes.byref(none), None), none.value) == (TOO_SMALL, 2)

    first.end()
    assert not os.path.exists(f"/proc/{first.pid}")
    assert first.pid in nvml.shares(nvml.gpu())
    accel.advance("10s")
    assert nvml.shares(nvml.gpu()) == {second.pid: 60}


@gpu
def test_a_gpu_off_the_bus_fails_its_own_calls_and_does_no_work(accel, nvml):
    handle = nvml.gpu(1)
    events = nvml.watch(handle)
    accel.use(uid=1001, device=1)
    with accel.inject("off-bus", device=1):
        accel.advance("1h")
        assert (nvml.energy_mj(handle), nvml.gpu(1)) == (-LOST, -LOST)
        assert nvml.energy_mj(nvml.gpu(0)) > 0
        assert nvml.value("nvmlDeviceGetHandleByUUID", b"GPU-0", kind=ctypes.c_void_p) == -LOST
        assert (nvml.xid(events), nvml.xid(events)) == (79, -TIMEOUT)
        assert accel.stats(device=1).device.health.status == "unresponsive"
    accel.advance("1h")
    assert times(accel) == times(accel, "held_us") == {1001: HOUR_US}


@gpu
def test_an_xid_is_told_to_those_who_listen_while_it_lasts(accel, nvml):
    with accel.inject("xid", xid=63):
        assert nvml.xid(nvml.watch(nvml.gpu(0))) == 63
        events = nvml.watch(nvml.gpu(1))
        for xid in (31, 13):
            accel.inject("xid", xid=xid, device=1)
        assert [nvml.xid(events) for _ in range(3)] == [31, 13, -TIMEOUT]
    assert nvml.xid(nvml.watch(nvml.gpu(0))) == -TIMEOUT


@gpu
def test_a_call_hangs_until_the_fault_ends(accel, nvml):
    handle, answers = nvml.gpu(0), []
    call = threading.Thread(target=lambda: answers.append(nvml.energy_mj(handle)))
    with accel.inject("hang"):
        call.start()
        accel.advance("1s")
        assert nvml.energy_mj(nvml.gpu(1)) == 70_000
        assert not answers
    call.join()
    assert answers == [70_000]


@gpu
def test_a_reload_resets_nvmls_counters_but_not_the_bill(accel, nvml):
    accel.use(uid=1001)
    accel.advance("1h")
    with accel.inject("reload"):
        assert nvml.c.nvmlInit_v2() == NO_DRIVER
    accel.advance("1s")
    assert [nvml.energy_mj(nvml.gpu(i)) for i in (0, 1)] == [700_000, 70_000]
    assert times(accel) == {1001: HOUR_US + 10**6}


@gpu
def test_an_unplugged_gpu_leaves_its_index_to_the_next_and_returns(accel, nvml):
    handle = nvml.gpu(0)
    with accel.inject("unplug"):
        assert nvml.value("nvmlDeviceGetCount_v2") == 1
        assert nvml.value("nvmlDeviceGetMinorNumber", nvml.gpu(0)) == 1
        assert nvml.energy_mj(handle) == -LOST
        assert accel.stats().device.health.status == "absent"
    assert nvml.value("nvmlDeviceGetCount_v2") == 2
    assert nvml.energy_mj(handle) == 0


@gpu
def test_a_program_goes_on_through_a_restart(accel, nvml):
    handle = nvml.gpu(1)
    accel.advance("1s")
    accel.restart()
    accel.advance("1s")
    assert nvml.energy_mj(handle) == 140_000


@gpu
def test_a_dead_daemon_is_restarted_from_its_state(accel):
    accel.restart()
    accel.use(uid=1001)
    accel.advance("1h")
    os.kill(accel.pid, signal.SIGKILL)
    accel.restart()
    accel.advance("1h")
    assert times(accel) == {1001: 2 * HOUR_US}


@gpu
def test_a_child_that_is_forked_during_a_call_can_call(nvml):
    handle, stop = nvml.gpu(), threading.Event()
    poller = threading.Thread(target=lambda: [nvml.energy_mj(handle) for _ in iter(stop.is_set, 1)])
    poller.start()
    statuses: list[int] = []
    while len(statuses) < 100 and not any(statuses):
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(nvml.energy_mj(handle))
        statuses.append(os.waitpid(child, 0)[1])
    stop.set()
    poller.join()
    assert not any(statuses)


@gpu
def test_only_env_and_exec_lead_to_the_library(accel):
    exporter = Path(__file__).with_name("my-exporter")
    accel.use(busy=0.5, memory="2GiB")
    plain = subprocess.run([exporter], capture_output=True, text=True)
    assert "50%" not in plain.stdout
    accelctl = Path(os.environ["ACCEL_BIN"], "accelctl")
    for flags, text in ((f"--socket={accel.socket}", "50%, 1 process"), ("--gpu=t4", "0%, 0 ")):
        assert subprocess.check_output(
            [accelctl, "exec", flags, "--", exporter], text=True
        ).startswith(text)
