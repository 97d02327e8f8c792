"""A simulated ML accelerator for tests, and a client of acceld's socket."""

from . import errors, messages
from .connection import Connection, connect
from .context import Context
from .enums import BufferType, Priority
from .errors import Error
from .mapped import MappedSnapshot
from .memory import MemoryView, get_dram_memory_view, get_l1_memory_view, get_memory_view
from .messages import Layer
from .recording import Recording
from .virtual_device import RunResult, VirtualDevice

__all__ = [
    "BufferType",
    "Connection",
    "Context",
    "Error",
    "Layer",
    "MappedSnapshot",
    "MemoryView",
    "Priority",
    "Recording",
    "RunResult",
    "VirtualDevice",
    "connect",
    "errors",
    "get_dram_memory_view",
    "get_l1_memory_view",
    "get_memory_view",
    "messages",
]
