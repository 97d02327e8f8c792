"""A device's totals in shared memory. proto/abi/mapped_page.h has the layout."""

import mmap
import os
import struct
import time
from contextlib import ExitStack
from typing import Self

from . import errors
from ._channel import Channel
from .messages import MapRequest, Request

_VERSION = 1
_HEADER = struct.Struct("=II")  # The version, and the number of metrics.
_SEQUENCE = slice(8, 16)
_WORDS = struct.Struct("=64Q")
_WORDS_AT = 16
_PUBLISHED_NS, _FIRST_METRIC = 0, 16  # Among the words.
_NAMES_AT, _NAME_BYTES = 528, 64
_OVERDUE_NS = 500_000_000  # Five of the daemon's heartbeats.


class MappedSnapshot:
    """For sampling very often: a read asks the daemon nothing."""

    def __init__(self, channel: Channel, device: int) -> None:
        with ExitStack() as stack:
            stack.callback(channel.close)
            channel.call(Request(device=device, map=MapRequest()))
            memory = channel.take_descriptor()
            stack.callback(os.close, memory)
            self._page = stack.enter_context(mmap.mmap(memory, 0, prot=mmap.PROT_READ))
            version, count = _HEADER.unpack_from(self._page)
            if version != _VERSION:
                raise errors.Unimplemented(f"the page has version {version}, not {_VERSION}")
            self._names = [self._name(index) for index in range(count)]
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def metrics(self) -> dict[str, int]:
        """The device's lifetime totals at one instant, by file name."""
        while True:
            sequence = self._page[_SEQUENCE]
            words = _WORDS.unpack_from(self._page, _WORDS_AT)
            if time.monotonic_ns() > words[_PUBLISHED_NS] + _OVERDUE_NS:
                raise errors.Unavailable("the daemon has stopped or gone")
            # The sequence is odd while the daemon writes.
            if struct.unpack("=Q", sequence)[0] % 2 == 0 and sequence == self._page[_SEQUENCE]:
                return dict(zip(self._names, words[_FIRST_METRIC:], strict=False))

    def _name(self, index: int) -> str:
        start = _NAMES_AT + index * _NAME_BYTES
        return self._page[start : start + _NAME_BYTES].rstrip(b"\0").decode()
