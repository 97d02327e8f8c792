"""A simulated ML accelerator for tests, and a client of acceld's socket."""

from . import _bundled, errors, messages  # noqa: F401 (_bundled finds protobuf, so it is first)
from .connection import Connection, connect
from .context import Context
from .enums import BufferType, Priority
from .errors import Error
from .mapped import MappedSnapshot
from .memory import MemoryView, get_dram_memory_view, get_l1_memory_view, get_memory_view
from .messages import Layer
from .recording import Recording
from .stated import Fault, Use
from .virtual_device import RunResult, VirtualDevice

__all__ = [
    "BufferType",
    "Connection",
    "Context",
    "Error",
    "Fault",
    "Layer",
    "MappedSnapshot",
    "MemoryView",
    "Priority",
    "Recording",
    "RunResult",
    "Use",
    "VirtualDevice",
    "connect",
    "errors",
    "get_dram_memory_view",
    "get_l1_memory_view",
    "get_memory_view",
    "messages",
]
