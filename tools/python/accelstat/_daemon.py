"""An acceld on paths of its own, which ends with this process however that ends."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakSet

from . import errors
from ._programs import failure, find_program

_START_SECONDS = 60
_STOP_SECONDS = 10
_MAX_SOCKET_PATH_BYTES = 107
_SOCKET_NAME = "accel.sock"

_lifelines: WeakSet[socket.socket] = WeakSet()


def _drop_lifelines() -> None:
    # A forked child that kept them would keep the daemons alive after its parent's death.
    for lifeline in _lifelines:
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


class Daemon:
    """The lifeline is the daemon's standard input and output, so each side sees the other exit."""

    def __init__(self, flags: Sequence[str]) -> None:
        # The daemon makes the folder and removes it, so a kill at any moment leaves nothing.
        self._folder = _unused_folder()
        self.tree = self._folder / "tree"
        self.socket = self._folder / _SOCKET_NAME
        self._owner = os.getpid()
        self._last_log = ""
        self._start(flags)

    def restart(self, flags: Sequence[str]) -> None:
        """Kills it, and starts another on the same paths."""
        self.process.kill()
        self._end_process()
        self._log.close()
        self._start(flags)

    def _start(self, flags: Sequence[str]) -> None:
        program = find_program("acceld")
        paths = ["--tree", str(self.tree), "--socket", str(self.socket)]
        self._lifeline, theirs = socket.socketpair()
        _lifelines.add(self._lifeline)
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(self._lifeline)
            self._log = on_failure.enter_context(tempfile.TemporaryFile())
            self.process = subprocess.Popen(
                [program, *paths, "--lifeline", "0", *flags],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._log,
                # The daemon is not the service that systemd waits for.
                env={name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},
                start_new_session=True,  # A kill of our group must leave it to clean up.
            )
            on_failure.pop_all()
        try:
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise

    @property
    def log(self) -> str:
        if self._log.closed:
            return self._last_log
        fd = self._log.fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def stop(self) -> int:
        """Returns the daemon's exit status. In a forked child it does nothing."""
        if os.getpid() != self._owner:
            return 0
        if not self._log.closed:
            self._end_process()
            self._last_log = self.log
            self._log.close()
            shutil.rmtree(self._folder, ignore_errors=True)  # A killed daemon leaves it behind.
        return self.process.returncode

    def _wait_until_ready(self) -> None:
        self._lifeline.settimeout(_START_SECONDS)
        try:
            with self._lifeline.makefile("rb") as output:
                line = output.readline()
        except TimeoutError:
            raise errors.DeadlineExceeded(f"acceld did not start in time\n{self.log}") from None
        if not line.startswith(b"ready"):
            raise failure("acceld", self.stop(), self.log)
        # Other users can read the folder's name in /proc a moment before the daemon makes it.
        if self._folder.lstat().st_uid != os.geteuid():
            raise errors.PermissionDenied(f"{self._folder}: another user made it first")

    def _end_process(self) -> None:
        with self._lifeline:
            self._lifeline.shutdown(socket.SHUT_WR)
            self.process.send_signal(signal.SIGCONT)  # A test may have stopped it.
            self._lifeline.settimeout(_STOP_SECONDS)
            try:
                while self._lifeline.recv(4096):
                    pass
            except TimeoutError:
                self.process.kill()
        self.process.wait()


def _unused_folder() -> Path:
    name = f"accelstat-{os.urandom(8).hex()}"
    # /dev/shm is in memory, where the tree is made several times faster than on a disk.
    for parent in filter(None, [os.environ.get("TMPDIR"), "/dev/shm", "/tmp"]):
        folder = Path(os.path.realpath(parent), name)
        fits = len(os.fsencode(folder / _SOCKET_NAME)) <= _MAX_SOCKET_PATH_BYTES
        if fits and os.access(parent, os.W_OK | os.X_OK):
            return folder
    raise errors.FailedPrecondition("set $TMPDIR to a writable folder with a short path")
