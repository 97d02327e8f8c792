"""A private, simulated device for a test."""

import json
import os
import subprocess
import weakref
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from . import errors, messages
from ._daemon import Daemon
from ._programs import failure, find_program
from ._time import Duration, Moment, nanoseconds, unix_seconds
from .connection import Connection, connect, signed_uid
from .enums import Priority
from .stated import Fault, Size, Use, size_bytes

Text = str | os.PathLike[str]

_RECOVERY_SECONDS = 60  # Far more than the watchdog and the longest delay of a restart.
_WORKING = ("ok", "suspended")


@dataclass(frozen=True)
class RunResult:
    uid: int
    count: int
    total_cycles: int
    latency_ns: dict[str, int]  # In simulated time: min, p50, p90, p99 and max.
    peak_memory_bytes: int
    warnings: list[str]


class VirtualDevice:
    """A daemon of its own, on ordinary files. By default it is idle, and its time is held.

    The options are acceld's flags, and `args` are any others. It serves once it is made, and until
    it is closed or this process ends.
    """

    def __init__(
        self,
        *,
        chip: Text | None = None,
        gpu: Text | None = None,
        scenario: Text | None = None,
        replay: Text | Sequence[Text] | None = None,
        devices: int | None = None,
        clock: Moment | None = None,
        speed: float | str | None = None,
        args: Sequence[Text] = (),
    ) -> None:
        options = dict(chip=chip, gpu=gpu, scenario=scenario, devices=devices, speed=speed)
        flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
        if clock is not None:
            flags.append(_clock_flag(unix_seconds(clock)))
        for file in [replay] if isinstance(replay, str | os.PathLike) else replay or []:
            flags.append(f"--replay={file}")
        self._flags = _with_defaults(flags + _words(args))
        self._daemon = Daemon(self._flags)
        weakref.finalize(self, self._daemon.stop)
        self.connection: Connection = connect(self.socket)
        self._devices = self.connection.devices()
        self.report = self.connection.history  # Past time and energy, as in `accelctl report`.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the daemon and removes its files. Raises if the daemon reports a failure."""
        self.connection.close()
        if (status := self._daemon.stop()) > 0:
            raise failure("acceld", status, self.log)

    def restart(self) -> None:
        """Kills the daemon, and starts another on the same paths with the same totals and uses."""
        with suppress(errors.Unavailable):  # A daemon that is dead has nothing to hand on.
            self._hand_on()
        self._daemon.restart(self._flags)
        self.connection.reconnect()

    def _hand_on(self) -> None:
        backup = self.connection.backup()
        if not _flag_names(self._flags) & {"--state", "--no-state", "--replay"}:
            state = self.socket.with_name("state")
            state.mkdir(0o700)
            (state / "state.db").write_bytes(backup)
            self._flags.append(f"--state={state}")
        if not self._devices.gpu_folder:  # New firmware counts from 0 again, but a GPU goes on.
            now = _clock_flag(self.connection.devices().clock_unix_s)
            self._flags = [now if flag.startswith("--clock=") else flag for flag in self._flags]

    @property
    def env(self) -> dict[str, str]:
        """What leads a program to this daemon, and to the NVML of its GPUs."""
        env = {"ACCEL_SOCKET": str(self.socket)}
        if self._devices.gpu_folder:
            folders = filter(None, [self._devices.nvml_folder, os.environ.get("LD_LIBRARY_PATH")])
            env |= {"ACCEL_GPU": self._devices.gpu_folder, "LD_LIBRARY_PATH": ":".join(folders)}
        return env

    @property
    def path(self) -> Path:
        """The file tree, with usage/, devices/ and sys/."""
        return self._daemon.tree

    @property
    def sysfs_root(self) -> Path:
        """What stands for /sys."""
        return self.path / "sys"

    @property
    def sysfs(self) -> Path:
        """The first device's folder as a phone has it."""
        return self.sysfs_of(0)

    def sysfs_of(self, device: int) -> Path:
        name = f"edgetpu-soc.{device}" if device else "edgetpu-soc"
        if not (self.sysfs_root / "class/edgetpu" / name).exists():
            raise errors.NotFound(f"there is no device {device}")
        return self.sysfs_root / "class/edgetpu" / name / "device"

    @property
    def socket(self) -> Path:
        return self._daemon.socket

    @property
    def pid(self) -> int:
        return self._daemon.process.pid

    @property
    def log(self) -> str:
        """The daemon's warnings and errors so far."""
        return self._daemon.log

    def run(
        self,
        network: Text,
        *,
        uid: int | None = None,
        job: str | None = None,
        count: int = 1,
        priority: Priority | str = Priority.NORMAL,
        all_clusters: bool = False,
        device: int = 0,
        args: Sequence[Text] = (),
    ) -> RunResult:
        """Runs a built-in network or a model file to its end. `args` go to `accelctl run`."""
        if isinstance(priority, Priority):
            priority = priority.name.lower()
        command = [find_program("accelctl"), "run", "--json", "--step", f"--socket={self.socket}"]
        command += [f"--device={device}", f"--count={count}", f"--priority={priority}"]
        if uid is not None:
            command.append(f"--as-uid={uid}")
        if job is not None:
            command.append(f"--job={job}")
        if all_clusters:
            command.append("--all-clusters")
        command += [os.fspath(network), *_words(args)]
        self._await_answer(device)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode != 0:
            raise failure("accelctl", done.returncode, done.stderr.decode(errors="replace"))
        result = json.loads(done.stdout)
        return RunResult(**{name: result[name] for name in RunResult.__annotations__})

    def use(
        self,
        *,
        uid: int | None = None,
        job: str = "",
        busy: float = 1,
        memory: Size = 0,
        start: Duration = 0,
        duration: Duration | None = None,
        pid: int = 0,
        device: int = 0,
    ) -> Use:
        """States usage in place of running it. It begins after `start`, as time is advanced."""
        ask = messages.UseRequest(
            uid=signed_uid(uid),
            job=job,
            busy=busy,
            memory_bytes=size_bytes(memory),
            start_ns=nanoseconds(start),
            duration_ns=None if duration is None else nanoseconds(duration),
            pid=pid,
        )
        return Use(self.connection, device, ask)

    def advance(self, time: Duration, *, device: int | None = None) -> None:
        """Steps simulated time, on every device unless one is named."""
        for index in range(len(self.connection.devices().devices)) if device is None else [device]:
            self._await_answer(index)
            self.connection.advance(time, device=index)

    def inject(self, fault: str, time: Duration = 0, *, xid: int = 0, device: int = 0) -> Fault:
        """Makes the device fail, and returns while that shows. The result ends a GPU's fault."""
        self._await_answer(device)
        self.connection.inject(fault, time, xid=xid, device=device)
        return Fault(self.connection, device, fault)

    def wait_for_firmware(self, *, device: int = 0) -> None:
        """Returns once the firmware answers, as it does again some time after a fault."""
        self._await_answer(device)
        if self.connection.snapshot(omit_uids=True, device=device).device.health.time_held:
            self.connection.advance(0, device=device)  # It returns once the files are current.

    def _await_answer(self, device: int) -> None:
        about = self.connection.snapshot(omit_uids=True, device=device).device
        if about.health.status in _WORKING or about.is_hardware_like:  # A GPU's fault lasts.
            return
        watch = self.connection.watch(
            "5ms", omit_uids=True, timeout=_RECOVERY_SECONDS, device=device
        )
        with closing(watch):
            while next(watch).device.health.status not in _WORKING:
                pass

    def clear(self, name: str, *, device: int = 0) -> None:
        """Clears one file, such as "tpu_usage". Lifetime totals stay."""
        self.connection.clear(name, device=device)

    def stats(self, *, device: int = 0) -> messages.Snapshot:
        """Lifetime totals."""
        return self.connection.snapshot(device=device)


def _words(args: Sequence[Text]) -> list[str]:
    if isinstance(args, str):
        raise errors.InvalidArgument(f"args is a list of words, such as {args.split()}")
    return [os.fspath(word) for word in args]


def _clock_flag(unix_s: int) -> str:
    return f"--clock={datetime.fromtimestamp(unix_s, UTC).isoformat()}"


def _flag_names(flags: list[str]) -> set[str]:
    return {flag.partition("=")[0] for flag in flags}


def _with_defaults(flags: list[str]) -> list[str]:
    """Idle and with time held, unless the flags say otherwise or bring their own source."""
    given = _flag_names(flags)
    words = {word.lower() for flag in flags for word in flag.split("=")}
    if given & {"--replay", "--device"} or ("--source" in given and "simulated" not in words):
        return flags
    idle = [] if given & {"--scenario", "--idle"} else ["--idle"]
    held = [] if "--speed" in given else ["--speed=0"]
    return idle + held + flags
