"""A blocking client of acceld's socket."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Literal, Self

from . import errors, messages
from ._channel import Channel
from ._time import Duration, Moment, Zone, nanoseconds, time_zone, unix_seconds, zone_name
from .context import Context
from .enums import BufferType
from .mapped import MappedSnapshot
from .messages import Request
from .recording import Recording

Period = Literal["minute", "hour", "day", "month"]

_SYSTEM_SOCKET = "/run/accel/accel.sock"
# In the order of HistoryRequest.Per.
_GROUPINGS = ("uid", "job", "group", "account", "namespace", "device", "host", "payer")
_PERIODS = {
    None: messages.HistoryRequest.WHOLE,
    "minute": messages.HistoryRequest.MINUTE,
    "hour": messages.HistoryRequest.HOUR,
    "day": messages.HistoryRequest.DAY,
    "month": messages.HistoryRequest.MONTH,
}


class Connection:
    """One connection, for one thread at a time. `connect` makes it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends its contexts, watches and recordings."""
        self._channel.close()

    @property
    def is_open(self) -> bool:
        return self._channel.is_open

    def reconnect(self) -> None:
        """Closes it, and connects to the same socket again."""
        self.close()
        self._channel = _open_channel([self._channel.path], self._channel.timeout)

    def call(self, request: Request) -> messages.Response:
        """Any request that has one reply."""
        return self._channel.call(request)

    def devices(self) -> messages.DeviceList:
        return self.call(Request(devices=messages.DevicesRequest())).devices

    def snapshot(self, *, omit_uids: bool = False, device: int = 0) -> messages.Snapshot:
        """Lifetime totals."""
        ask = messages.SnapshotRequest(omit_uids=omit_uids)
        return self.call(Request(device=device, snapshot=ask)).snapshot

    def get(self, name: str, *, device: int = 0) -> str:
        """A file's text. `name` is a usage file, or a path such as "firmware/status"."""
        reply = self.call(Request(device=device, get=messages.GetRequest(name=name)))
        return reply.file.text.decode(errors="replace")

    def clear(self, name: str, *, device: int = 0) -> None:
        """Clears one file. Lifetime totals stay."""
        self.call(Request(device=device, clear=messages.ClearRequest(name=name)))

    def watch(
        self,
        interval: Duration = 1,
        *,
        omit_uids: bool = False,
        timeout: float | None = None,
        device: int = 0,
    ) -> Generator[messages.Snapshot, None, None]:
        """Yields the totals now, and after each interval with a change. `timeout` is for each."""
        interval_ms = max(1, nanoseconds(interval) // 10**6)
        ask = messages.WatchRequest(interval_ms=interval_ms, omit_uids=omit_uids)
        watch_id = self._channel.send(Request(device=device, watch=ask))
        try:
            while True:
                yield self._channel.receive(watch_id, timeout).snapshot
        finally:
            self._channel.forget(watch_id)
            if self._channel.is_open:
                stop = Request(device=device, unwatch=messages.UnwatchRequest(watch_id=watch_id))
                self._channel.forget(self._channel.send(stop))

    def map(self, *, device: int = 0) -> MappedSnapshot:
        """The totals in shared memory. It has a connection of its own, so close it too."""
        return MappedSnapshot(_open_channel([self._channel.path], self._channel.timeout), device)

    def advance(self, time: Duration, *, device: int = 0) -> None:
        """Returns once the totals include that much more simulated time."""
        ask = messages.AdvanceRequest(time_ns=nanoseconds(time))
        self._channel.receive_last(self._channel.send(Request(device=device, advance=ask)), None)

    def wait(self, *, timeout: float | None = None, device: int = 0) -> None:
        """Returns once the scenario has ended and the totals include all of it."""
        request = Request(device=device, wait=messages.WaitRequest())
        self._channel.receive_last(self._channel.send(request), timeout)

    def inject(self, fault: str, time: Duration = 0, *, xid: int = 0, device: int = 0) -> None:
        """`fault` is a name that `accelctl inject` knows; a `time` of 0 is its default."""
        ask = messages.InjectRequest(fault=fault, time_ns=nanoseconds(time), xid=xid)
        self.call(Request(device=device, inject=ask))

    def history(
        self,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        uid: int | None = None,
        by: Period | None = None,
        per: str = "uid",
        job: str | None = None,
        tz: Zone = "UTC",
        with_idle: bool = False,
        device: int | None = None,
    ) -> messages.History:
        """Past time and energy, summed over all devices unless one is named.

        Periods, and dates with no zone of their own, are in `tz`.
        """
        if by not in _PERIODS:
            raise errors.InvalidArgument(
                f"by is 'minute', 'hour', 'day', 'month' or None, not {by!r}"
            )
        groupings = [word.strip().lower() for word in per.split(",")]
        if not set(groupings) <= set(_GROUPINGS):
            raise errors.InvalidArgument(f"per is a list of {', '.join(_GROUPINGS)}, not {per!r}")
        zone = time_zone(tz)
        ask = messages.HistoryRequest(
            since_unix_s=None if since is None else unix_seconds(since, zone),
            until_unix_s=None if until is None else unix_seconds(until, zone),
            uid=signed_uid(uid),
            by=_PERIODS[by],
            all_devices=device is None,
            per=[_GROUPINGS.index(word) for word in groupings],
            job=job,
            with_idle=with_idle,
            tz=zone_name(zone),
        )
        return self.call(Request(device=device, history=ask)).history

    def processes(self, *, device: int = 0) -> messages.ProcessList:
        """Those that have the device open: the caller's own, or all for an admin."""
        return self.call(Request(device=device, processes=messages.ProcessesRequest())).processes

    def backup(self) -> bytes:
        """A state.db with all that the daemon has now."""
        request = Request(backup=messages.BackupRequest())
        return self._channel.receive_last(self._channel.send(request), None).file.text

    def record(self, duration: Duration = 0, *, device: int = 0) -> Recording:
        """Starts to record, for that much wall time, or until it is stopped."""
        return Recording(self._channel, device, nanoseconds(duration))

    def memory_view(
        self, buffer_type: BufferType, *, with_blocks: bool = False, device: int = 0
    ) -> messages.MemoryView:
        """One pool, with its holders. `get_memory_view` gives it in tt-metal's form."""
        ask = messages.MemoryViewRequest(type=buffer_type, with_blocks=with_blocks)
        return self.call(Request(device=device, memory_view=ask)).memory_view

    def reset_peak(self, buffer_type: BufferType, *, device: int = 0) -> None:
        self.call(Request(device=device, reset_peak=messages.ResetPeakRequest(type=buffer_type)))

    def open_context(
        self, *, uid: int | None = None, job: str | None = None, device: int = 0
    ) -> Context:
        """An admin may name the `uid` and the `job` whose context it is."""
        return Context(self._channel, device, uid, job)


def connect(
    socket: str | os.PathLike[str] | None = None, *, timeout: float | None = 10
) -> Connection:
    """Without a path: $ACCEL_SOCKET, or else this user's daemon, or else the system's.

    `timeout` is in seconds, for each call that does not wait for the device's work.
    """
    named = socket or os.environ.get("ACCEL_SOCKET")
    return Connection(_open_channel([os.fspath(named)] if named else _default_sockets(), timeout))


def signed_uid(uid: int | None) -> int | None:
    """The firmware's uids are signed."""
    if uid is not None and not -(2**31) <= uid < 2**32:
        raise errors.InvalidArgument(f"{uid} is not a uid of 32 bits")
    return uid - 2**32 if uid is not None and uid >= 2**31 else uid


def _default_sockets() -> list[str]:
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = Path(runtime if runtime.startswith("/") else f"/tmp/accel-{os.geteuid()}")
    # Check the owner: anyone could make this folder in /tmp and pose as this user's daemon.
    if os.path.lexists(folder) and folder.lstat().st_uid == os.geteuid():
        return [str(folder / "accel.sock"), _SYSTEM_SOCKET]
    return [_SYSTEM_SOCKET]


def _open_channel(paths: list[str], timeout: float | None) -> Channel:
    tried = ""
    for path in paths:
        try:
            return Channel(path, timeout)
        except OSError as error:
            tried += f"{path}: {error.strerror or error}; "
    raise errors.Unavailable(f"{tried}start acceld, or name its socket here or in $ACCEL_SOCKET")
