"""The device's memory, under the names of tt-metal's `get_memory_view`."""

from collections.abc import Sequence
from dataclasses import dataclass

from .connection import Connection
from .enums import BufferType
from .messages import MemoryBlock
from .virtual_device import VirtualDevice


@dataclass(frozen=True)
class MemoryView:
    """One pool. Its banks move in lockstep, so one block table describes them all."""

    num_banks: int
    total_bytes_per_bank: int
    total_bytes_allocated_per_bank: int
    total_bytes_free_per_bank: int
    largest_contiguous_bytes_free_per_bank: int
    peak_bytes_allocated_per_bank: int
    block_table: list[dict[str, str]]


def get_memory_view(
    device: VirtualDevice | Connection, buffer_type: BufferType, *, index: int = 0
) -> MemoryView:
    """`index` picks one of several devices."""
    connection = device.connection if isinstance(device, VirtualDevice) else device
    if not isinstance(connection, Connection):
        raise TypeError(f"device is a VirtualDevice or a connection, not {device!r}; see `index`")
    view = connection.memory_view(BufferType(buffer_type), with_blocks=True, device=index)
    return MemoryView(
        num_banks=view.num_banks,
        total_bytes_per_bank=view.total_bytes_per_bank,
        total_bytes_allocated_per_bank=view.total_bytes_allocated_per_bank,
        total_bytes_free_per_bank=view.total_bytes_free_per_bank,
        largest_contiguous_bytes_free_per_bank=view.largest_contiguous_bytes_free_per_bank,
        peak_bytes_allocated_per_bank=view.peak_bytes_allocated_per_bank,
        block_table=_block_table(view.block_table),
    )


def get_dram_memory_view(device: VirtualDevice | Connection, *, index: int = 0) -> MemoryView:
    return get_memory_view(device, BufferType.DRAM, index=index)


def get_l1_memory_view(device: VirtualDevice | Connection, *, index: int = 0) -> MemoryView:
    return get_memory_view(device, BufferType.L1, index=index)


def _block_table(blocks: Sequence[MemoryBlock]) -> list[dict[str, str]]:
    # The daemon's blocks have no ids, so they are numbered by address. -1 is no neighbour.
    return [
        {
            "blockID": str(number),
            "address": str(block.address),
            "size": str(block.size),
            "prevID": str(number - 1),
            "nextID": str(number + 1 if number + 1 < len(blocks) else -1),
            "allocated": "yes" if block.allocated else "no",
        }
        for number, block in enumerate(blocks)
    ]
