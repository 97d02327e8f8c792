import os
import select
import signal
import subprocess
import sys

import pytest
from accelstat import VirtualDevice, errors

# Its forked child leaves the group, and lives until its standard input ends.
DOOMED_TEST = """
import os, sys, accelstat
accel = accelstat.VirtualDevice()
if os.fork() == 0:
    os.setsid()
    print(accel.pid, accel.path.parent, "pytest" in sys.modules, flush=True)
sys.stdin.read()
"""


def test_closing_leaves_nothing_even_if_the_daemon_was_stopped():
    with VirtualDevice() as accel:
        os.kill(accel.pid, signal.SIGSTOP)
    assert not accel.path.parent.exists()
    assert not os.path.exists(f"/proc/{accel.pid}")
    accel.close()
    with pytest.raises(errors.FailedPrecondition, match="closed"):
        accel.stats()


def test_a_killed_daemon_is_reported_and_its_files_are_removed():
    with VirtualDevice() as accel:
        os.kill(accel.pid, signal.SIGKILL)
        with pytest.raises(errors.Unavailable):
            accel.stats()
        assert accel.path.exists()
    assert not accel.path.parent.exists()


def test_a_forked_child_does_not_stop_the_device(accel):
    child = os.fork()
    if child == 0:
        try:
            accel.close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    accel.run("mobilenet")
    assert (accel.sysfs / "inference_count").read_text() == "1\n"


def test_killing_the_tests_group_leaves_nothing_though_its_child_lives():
    with subprocess.Popen(
        [sys.executable, "-c", DOOMED_TEST],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as test:
        assert test.stdout
        pid, folder, imported_pytest = test.stdout.readline().split()
        assert os.path.isdir(folder)
        with open(os.pidfd_open(int(pid))) as daemon:
            os.killpg(test.pid, signal.SIGKILL)
            assert select.select([daemon], [], [], 60)[0], "the daemon did not end"
        assert not os.path.exists(folder)
    assert imported_pytest == "False"
