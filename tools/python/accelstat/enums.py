"""The protocol's choices, with the numbers that they have on the socket."""

from enum import IntEnum

from .messages import SubmitRequest


class BufferType(IntEnum):
    """A pool of memory, numbered as in tt-metal."""

    DRAM = 0
    L1 = 1
    SYSTEM_MEMORY = 2  # The device has no such pool, so every call refuses it.
    L1_SMALL = 3
    TRACE = 4


class Priority(IntEnum):
    LOW = SubmitRequest.LOW
    NORMAL = SubmitRequest.NORMAL
    HIGH = SubmitRequest.HIGH
    REALTIME = SubmitRequest.REALTIME  # For admins.
