import os
from datetime import date, timedelta
from pathlib import Path

import accelstat
import pytest
from accelstat import Error, Priority, VirtualDevice, errors
from checkout import DUMP, examples

MARCH_1 = 1740787200  # 2025-03-01 in UTC.
DAY = 86400

pytestmark = pytest.mark.accel(devices=2)


def count(folder):
    return int((folder / "inference_count").read_text())


def simulated_ns(accel):
    return [device.health.simulated_time_ns for device in accel.connection.devices().devices]


def test_run_charges_the_uid_and_the_device_that_are_named(accel, tmp_path):
    network = tmp_path / "one.csv"
    network.write_text("Layer,M,N,K\na,128,768,768\n")
    result = accel.run(network, uid=1001, count=3, priority=Priority.HIGH, device=1)
    # 36 folds of 382 + 128 cycles, less one.
    assert (result.uid, result.count, result.total_cycles) == (1001, 3, 3 * 18359)
    assert (count(accel.sysfs), count(accel.sysfs_of(1))) == (0, 3)
    assert [row.uid for row in accel.stats(device=1).uids] == [1001]
    assert sorted(os.listdir(accel.sysfs_root / "class/hwmon")) == ["hwmon0", "hwmon1"]

    accel.clear("inference_count", device=1)
    assert count(accel.sysfs_of(1)) == 0
    assert accel.stats(device=1).metrics["inference_count"] == 3


def test_time_moves_only_by_advance(accel):
    assert simulated_ns(accel) == [0, 0]
    accel.advance("1h30m")
    accel.advance(0.25, device=0)
    accel.advance(timedelta(microseconds=7), device=1)
    assert simulated_ns(accel) == [5400_250_000_000, 5400_000_007_000]
    for bad in ("soon", "5", "", -1, float("nan"), "999999d"):
        with pytest.raises(ValueError, match="is not a time"):
            accel.advance(bad)


@pytest.mark.accel(clock=date(2025, 3, 1))
def test_report_follows_the_simulated_date(accel):
    accel.run("mobilenet", uid=1001)
    accel.advance("2d")
    accel.run("mobilenet", uid=4_000_000_000, device=1)
    assert [row.start_unix_s for row in accel.report(by="day").rows] == [MARCH_1, MARCH_1 + 2 * DAY]
    assert [row.uid for row in accel.report(until="2025-03-02").rows] == [1001]
    late = [sum(accel.stats(device=1).uids[0].time_us)]
    for query in ({"since": MARCH_1 + DAY}, {"uid": 4_000_000_000}, {"device": 1}):
        assert [row.time_us for row in accel.report(**query).rows] == late


@pytest.mark.accel(devices=1, chip="rio")
def test_the_nearest_marker_wins(accel):
    assert [device.chip for device in accel.connection.devices().devices] == ["rio"]
    accel.run("mobilenet", all_clusters=True)
    assert accel.stats().metrics["reconfigurations"] == 1


@pytest.mark.parametrize("fault, crashes", [("crash", "1\n"), ("reboot", "0\n")])
def test_run_waits_for_failed_firmware(accel, fault, crashes):
    accel.inject(fault)
    accel.run("mobilenet")
    assert count(accel.sysfs) == 1
    assert (accel.sysfs / "firmware_crash_count").read_text() == crashes
    assert "lost the firmware" in accel.log


@pytest.mark.accel(args=["--poll", "60s"])
def test_files_are_current_when_a_call_returns(accel):
    def texts():
        return {path: path.read_text() for path in accel.path.glob("devices/*0/memory/dram/*")}

    empty = texts()
    with accel.connection.open_context() as context:
        buffer = context.allocate(accelstat.BufferType.DRAM, 1 << 20)
        assert texts() != empty
        held = texts()
        context.free(buffer)
        assert texts() != held
    accel.inject("crash")
    accel.wait_for_firmware()
    (status,) = accel.path.glob("devices/*0/firmware/status")
    assert status.read_text() in ("ok\n", "suspended\n")


def test_a_time_that_would_be_ignored_is_refused(accel):
    with pytest.raises(errors.InvalidArgument, match="does not apply to crash"):
        accel.inject("crash", time="30s")


def test_a_failed_run_has_accelctls_message(accel):
    with pytest.raises(Error, match="expected one of: mobilenet"):
        accel.run("no-such-net")
    with pytest.raises(errors.InvalidArgument, match="--count"):
        accel.run("mobilenet", count=0)
    with pytest.raises(errors.InvalidArgument, match="urgent"):
        accel.run("mobilenet", priority="urgent")
    with pytest.raises(errors.InvalidArgument, match="list of words"):
        accel.run("mobilenet", args="--dim n=1")


def test_a_replay_is_served():
    expected = DUMP.with_suffix(".expected").read_text().split("<==\n")[1].split("==>")[0]
    with VirtualDevice(replay=DUMP) as accel:
        assert (accel.path / "usage/tpu_usage").read_text() == expected
        with pytest.raises(errors.FailedPrecondition):
            accel.inject("crash")


def test_other_flags_replace_the_defaults():
    with VirtualDevice(args=["--speed", "max", "--scenario", "many-uids"]) as accel:
        assert not accel.stats().device.health.time_held


def test_a_failed_start_has_the_daemons_message(tmp_path):
    with pytest.raises(errors.InvalidArgument, match="unknown chip 'nope'"):
        VirtualDevice(chip="nope")
    with pytest.raises(Error, match="absent.bin"):
        VirtualDevice(replay=[DUMP, tmp_path / "absent.bin"])


def test_programs_come_from_accel_bin_or_else_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", os.environ["ACCEL_BIN"])
    monkeypatch.setenv("ACCEL_BIN", str(tmp_path))
    with pytest.raises(errors.NotFound, match=r"acceld is not in \$ACCEL_BIN"):
        VirtualDevice()
    monkeypatch.delenv("ACCEL_BIN")
    with VirtualDevice() as accel:
        assert accel.run("mobilenet").uid == os.geteuid()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(errors.NotFound, match="acceld is not on PATH"):
        VirtualDevice()


def test_a_tmpdir_too_long_for_a_socket_is_passed_over(monkeypatch, tmp_path):
    long = Path(tmp_path, "x" * 100)
    long.mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    with VirtualDevice() as accel:
        assert count(accel.sysfs) == 0
        assert long not in accel.path.parents


def test_the_guides_example_without_pytest(capsys):
    exec(examples("guide/virtual-device.md")[1], {})
    # The scenario has a new uid each millisecond.
    assert 0 < int(capsys.readouterr().out.split()[0]) <= 100


def test_slips_are_named(accel):
    with pytest.raises(errors.InvalidArgument, match="not a date"):
        accel.report(since=timedelta(days=1))
    with pytest.raises(errors.InvalidArgument, match="Unix seconds"):
        VirtualDevice(clock=1_740_787_200_000, replay=None)  # Milliseconds.
    with pytest.raises(errors.NotFound, match="no device 7"):
        accel.sysfs_of(7)
    with pytest.raises(TypeError, match="index"):
        accelstat.get_dram_memory_view(0)  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="BufferType"):
        accelstat.get_memory_view(accel, None)  # type: ignore[arg-type]


def test_a_context_may_be_closed_twice(accel):
    context = accel.connection.open_context()
    assert context.close().id == context.close().id == context.id


def test_a_month_of_a_zone_per_job_and_a_backup():
    with VirtualDevice(clock="2025-03-31T18:14Z") as accel:
        accel.run("mobilenet", uid=1001)
        accel.advance("1m")
        accel.run("mobilenet", uid=1001)
        april = 1_743_444_900  # date -d 2025-04-01T00:00+05:45 +%s
        for zone in ["Asia/Kathmandu", "+05:45"]:
            rows = accel.report(by="month", per="job", tz=zone).rows
            assert [(row.start_unix_s, row.seconds // 86400) for row in rows] == [
                (april - 31 * 86400, 31),
                (april, 30),
            ]
            assert accel.report(since="2025-04-01", tz=zone).since_unix_s == april
        assert accel.report(by="month", tz="Europe/Berlin").rows[0].seconds == 31 * 86400 - 3600
        with pytest.raises(errors.InvalidArgument, match="not a time zone"):
            accel.report(tz="Berlin")
        assert accel.connection.backup().startswith(b"SQLite format 3")
        with accel.connection.open_context():
            accel.advance("1ms")  # Processes are listed as of the last report.
            assert [each.pid for each in accel.connection.processes().processes] == [os.getpid()]
