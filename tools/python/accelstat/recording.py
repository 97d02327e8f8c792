"""A recording that the daemon is streaming."""

from contextlib import suppress

from . import errors
from ._channel import Channel
from .messages import RecordRequest, Request, StopRecordRequest


class Recording:
    """It is kept in memory. Its bytes are a file that `VirtualDevice(replay=...)` can read."""

    def __init__(self, channel: Channel, device: int, duration_ns: int) -> None:
        self._channel = channel
        self._device = device
        self._id = channel.send(
            Request(device=device, record=RecordRequest(duration_ns=duration_ns))
        )
        self._data = bytearray()
        self._ended = False
        self._read_chunk(channel.timeout)  # So that it has begun, or been refused, on return.

    def stop(self) -> bytes:
        """Ends it now, and returns all of it."""
        stop = StopRecordRequest(record_id=self._id)
        with suppress(errors.NotFound):  # It has ended by itself.
            self._channel.call(Request(device=self._device, stop_record=stop))
        return self.wait(timeout=self._channel.timeout)

    def wait(self, *, timeout: float | None = None) -> bytes:
        """Returns all of it once its duration has passed. `timeout` is for each chunk."""
        while not self._ended:
            self._read_chunk(timeout)
        self._channel.forget(self._id)
        return bytes(self._data)

    def _read_chunk(self, timeout: float | None) -> None:
        chunk = self._channel.receive(self._id, timeout).record_chunk
        self._data += chunk.data
        self._ended = chunk.last
