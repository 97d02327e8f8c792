"""Stated usage and lasting faults, which a test ends."""

import re
from abc import ABC, abstractmethod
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


class _Lasting(ABC):
    """The end of its `with` block ends it, unless its connection has closed."""

    def __init__(self, connection: Connection, device: int) -> None:
        self._connection = connection
        self.device = device

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._connection.is_open:
            self.end()

    @abstractmethod
    def end(self) -> None: ...


class Use(_Lasting):
    """It lasts for its duration, or until it is ended, as it is when its `with` block ends."""

    def __init__(self, connection: Connection, device: int, ask: messages.UseRequest) -> None:
        super().__init__(connection, device)
        stated = connection.call(Request(device=device, use=ask)).use
        self.id: int = stated.id
        self.pid: int = stated.pid  # 0 unless it begins at once, on a virtual GPU.

    def end(self) -> None:
        ask = messages.EndUseRequest(id=self.id)
        self._connection.call(Request(device=self.device, end_use=ask))


class Fault(_Lasting):
    """A virtual GPU's fault lasts until it is ended, as it is when its `with` block ends."""

    def __init__(self, connection: Connection, device: int, name: str) -> None:
        super().__init__(connection, device)
        self.name = name

    def end(self) -> None:
        ask = messages.InjectRequest(fault=self.name, end=True)
        self._connection.call(Request(device=self.device, inject=ask))
