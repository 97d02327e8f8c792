"""Stated usage and lasting faults, which a test ends."""

import re
from fractions import Fraction
from typing import Self

from . import messages
from .connection import Connection
from .errors import InvalidArgument
from .messages import Request

Size = int | str  # Bytes, or text such as "30GiB".


def size_bytes(size: Size) -> int:
    """K, M, G and T are powers of 1024, however they are spelled, as for the programs."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", str(size).strip().lower())
    if match and (total := Fraction(match[1]) * 1024 ** " kmgt".index(match[2] or " ")) < 2**64:
        return int(total)
    raise InvalidArgument(f"{size!r} is not a size such as 4096 or '30GiB'")


class Use:
    """It lasts for its duration, or until it is ended, as it is when its `with` block ends."""

    def __init__(self, connection: Connection, device: int, ask: messages.UseRequest) -> None:
        self._connection = connection
        self.device = device
        self._ask = ask
        self._state()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def _state(self) -> None:
        stated = self._connection.call(Request(device=self.device, use=self._ask)).use
        self._id: int | None = stated.id
        self._start_ns = stated.start_ns
        self.pid: int = stated.pid  # 0 unless it has begun on a virtual GPU.

    def end(self) -> None:
        if self._id is not None and self._connection.is_open:
            ask = messages.EndUseRequest(id=self._id)
            self._connection.call(Request(device=self.device, end_use=ask))
        self._id = None

    def state_again(self, now_ns: int) -> None:
        """Tells a new daemon what is left of it. `now_ns` is the old one's simulated time."""
        passed_ns = max(0, now_ns - self._start_ns)
        if self._ask.HasField("duration_ns"):
            if self._ask.duration_ns <= passed_ns:
                self._id = None
            else:
                self._ask.duration_ns -= passed_ns
        if self._id is not None:
            self._ask.start_ns = max(0, self._start_ns - now_ns)
            self._state()


class Fault:
    """A virtual GPU's fault lasts until it is ended, as it is when its `with` block ends."""

    def __init__(self, connection: Connection, device: int, name: str) -> None:
        self._connection = connection
        self.device = device
        self.name = name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._connection.is_open:
            self.end()

    def end(self) -> None:
        ask = messages.InjectRequest(fault=self.name, end=True)
        self._connection.call(Request(device=self.device, inject=ask))
