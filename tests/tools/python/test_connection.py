import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

import accelstat
import pytest
from accelstat import VirtualDevice, errors, messages
from checkout import examples


def test_connect_finds_the_socket_in_the_environment(accel, monkeypatch, tmp_path):
    monkeypatch.setenv("ACCEL_SOCKET", str(accel.socket))
    with accelstat.connect() as daemon:
        assert daemon.devices().mount == str(accel.path)
    with pytest.raises(errors.Unavailable, match="absent: No such file.*start acceld"):
        accelstat.connect(tmp_path / "absent")


def test_errors_are_raised_by_code_and_the_connection_goes_on(accel):
    daemon = accel.connection
    with pytest.raises(errors.NotFound, match="inference_cuont") as raised:
        daemon.get("inference_cuont")
    assert raised.value.code == 5
    with pytest.raises(errors.InvalidArgument, match="read-only"):
        daemon.clear("firmware/status")
    with pytest.raises(errors.OutOfRange):
        daemon.advance("40000d")
    assert daemon.get("inference_count") == "0\n"


def test_pages_are_joined(tmp_path):
    uids = range(100_000, 105_000)  # Five pages of rows, and two of text.
    text = "".join(f"tpu_usage uid={uid} khz=226000 us={uid + 1}\n" for uid in uids)
    accelctl = Path(os.environ["ACCEL_BIN"], "accelctl")
    subprocess.run([accelctl, "encode", "-", "-o", tmp_path / "d"], input=text.encode(), check=True)
    with VirtualDevice(replay=tmp_path / "d") as accel:
        expected = [(uid, uid + 1) for uid in uids]
        assert [(row.uid, sum(row.time_us)) for row in accel.stats().uids] == expected
        assert [(row.uid, row.time_us) for row in accel.report().rows] == expected
        lines = accel.connection.get("tpu_usage").splitlines()[1:]
        assert lines == [f"{uid}: {uid + 1} 0 0 0" for uid in uids]


def test_a_watch_runs_beside_other_calls_until_it_is_closed(accel):
    watch = accel.connection.watch("1ms", timeout=60)
    assert next(watch).metrics["inference_count"] == 0
    accel.run("mobilenet", count=2)
    assert any(snapshot.metrics["inference_count"] == 2 for snapshot in watch)
    watch.close()
    assert accel.connection.get("inference_count") == "2\n"


def test_the_mapped_snapshot_has_the_totals_until_the_daemon_goes(accel):
    with accel.connection.map() as mapped:
        accel.run("mobilenet", count=2)
        metrics = mapped.metrics()
        assert metrics["inference_count"] == 2
        assert metrics["tpu_op_count"] == accel.stats().metrics["tpu_op_count"]
        accel.close()
        with pytest.raises(errors.Unavailable):
            mapped.metrics()


def test_a_recording_replays_to_the_same_totals(accel, tmp_path):
    recording = accel.connection.record()
    accel.run("mobilenet", uid=7, count=2)
    (tmp_path / "stopped").write_bytes(recording.stop())
    (tmp_path / "timed").write_bytes(accel.connection.record("1ms").wait())
    for file in tmp_path.iterdir():
        with VirtualDevice(replay=file) as replay:
            assert replay.stats().metrics["inference_count"] == 2
            assert list(replay.stats().uids) == list(accel.stats().uids)


def test_wait_returns_at_the_scenarios_end(tmp_path):
    scenario = tmp_path / "s.toml"
    scenario.write_text(
        'version = 1\nduration = "1s"\n[[tenant]]\nuid = 5\nnetwork = "mobilenet"\nrate = 10\n'
    )
    with VirtualDevice(scenario=scenario, speed="max") as accel:
        accel.connection.wait()
        assert accel.connection.get("inference_count") == "10\n"


def test_a_late_answer_is_not_taken_for_the_next_calls(accel):
    os.kill(accel.pid, signal.SIGSTOP)
    with pytest.raises(TimeoutError):
        accel.connection.wait(timeout=0)
    os.kill(accel.pid, signal.SIGCONT)
    assert accel.connection.get("programs/limit_bytes") == "16384\n"


def refusal():
    error = messages.Error(code=messages.Error.RESOURCE_EXHAUSTED, message="too many")
    body = messages.Response(id=0, error=error).SerializeToString()
    return struct.pack(">I", len(body)) + body


@pytest.mark.parametrize(
    "answer, error",
    [
        (b"HTTP/1.1 400 Bad Request\r\n", errors.DataLoss),
        (b"\0\0\0\2\xff\xff", errors.DataLoss),
        (b"\0\0\0\x09cut", errors.Unavailable),
        (refusal(), errors.ResourceExhausted),
    ],
    ids=["http", "malformed", "cut", "refusal"],
)
def test_a_server_that_hangs_up_is_explained(tmp_path, monkeypatch, answer, error):
    monkeypatch.chdir(tmp_path)
    with socket.create_server("s", family=socket.AF_UNIX) as server, accelstat.connect("s") as link:
        with server.accept()[0] as peer:
            peer.sendall(answer)
        with pytest.raises(error):
            link.devices()


@pytest.mark.accel(speed="max")
def test_the_references_example(accel, monkeypatch, capsys):
    monkeypatch.setenv("ACCEL_SOCKET", str(accel.socket))
    exec(examples("reference/python.md")[0], {})
    # A page in each of 12 banks; 36 folds of 382 + 128 cycles, less one.
    assert capsys.readouterr().out == "2048\n18359\n"
