import struct

import accelstat
import pytest
from accelstat import BufferType, Layer, errors, messages

LAYERS = [Layer(m=118, n=512, k=512)]
CYCLES = 16 * (382 + 118) - 1  # 16 folds.
L1_BASE, L1_BANK = 99_104, 1_367_264


@pytest.fixture
def context(accel):
    with accel.connection.open_context(uid=1001) as context:
        yield context


def core_program(code_bytes):
    """A synthetic AI Engine ELF with one segment, at address 0."""
    header = struct.pack("<HHIIIIIHHHHHH", 2, 264, 1, 0, 52, 0, 2, 52, 32, 1, 40, 0, 0)
    segment = struct.pack("<8I", 1, 84, 0, 0, code_bytes, code_bytes, 5, 16)
    return b"\x7fELF\1\1\1".ljust(16, b"\0") + header + segment + bytes(code_bytes)


def test_the_dram_view_is_that_of_tt_metals_real_device(accel, context):
    # The figures that tt-metal published with get_memory_view, for two buffers of a page a bank.
    for _ in range(2):
        context.allocate(BufferType.DRAM, 12 * 2048)
    view = accelstat.get_memory_view(accel, BufferType.DRAM)
    keys = ["blockID", "address", "size", "prevID", "nextID", "allocated"]
    rows = ["0 0 2048 -1 1 yes", "1 2048 2048 0 2 yes", "2 4096 1073737696 1 -1 no"]
    assert view.block_table == [dict(zip(keys, row.split(), strict=True)) for row in rows]
    assert (view.num_banks, view.total_bytes_per_bank) == (12, 1073741792)
    assert view.total_bytes_allocated_per_bank * view.num_banks == 49152
    assert view.total_bytes_free_per_bank == 1073737696
    assert view.largest_contiguous_bytes_free_per_bank == 1073737696
    assert accelstat.get_dram_memory_view(accel.connection) == view
    with pytest.raises(errors.InvalidArgument):
        accelstat.get_memory_view(accel, BufferType.SYSTEM_MEMORY)


def test_buffers_go_where_they_are_asked_to(accel, context):
    top = context.allocate(BufferType.L1, 2048)
    assert top.address == L1_BASE + L1_BANK - 2048
    assert context.allocate(BufferType.L1, 2048, top_down=False).address == L1_BASE
    placed = context.allocate(BufferType.L1, 256, page_size=64, shards=2, address=L1_BASE + 4096)
    assert (placed.address, placed.bytes_per_bank) == (L1_BASE + 4096, 128)
    context.free(top)
    view = accelstat.get_l1_memory_view(accel)
    assert (view.num_banks, view.total_bytes_allocated_per_bank) == (64, 2048 + 128)
    assert view.peak_bytes_allocated_per_bank == 2 * 2048 + 128
    accel.connection.reset_peak(BufferType.L1)
    assert accelstat.get_l1_memory_view(accel).peak_bytes_allocated_per_bank == 2048 + 128
    with pytest.raises(errors.ResourceExhausted, match="Out of Memory"):
        context.allocate(BufferType.L1, 64 * L1_BANK + 1)
    assert context.close().uid == 1001
    assert accelstat.get_l1_memory_view(accel).total_bytes_allocated_per_bank == 0


def test_a_job_waits_for_held_time(accel, context):
    network = context.load_network(LAYERS)
    job, cancelled = context.submit(network), context.submit(network)
    with pytest.raises(errors.DeadlineExceeded):
        context.wait(job, timeout=0)
    context.cancel(cancelled)
    accel.advance("1s")
    assert context.wait(job).cycles == CYCLES
    with pytest.raises(errors.Cancelled):
        context.wait(cancelled)
    assert context.wait(context.submit(network, step=True)).cycles == CYCLES
    context.unload(network)
    assert accelstat.get_dram_memory_view(accel).total_bytes_allocated_per_bank == 0


def test_a_crash_aborts_a_job(accel, context):
    job = context.submit(context.load_network(LAYERS))
    accel.inject("crash")
    with pytest.raises(errors.Aborted):
        context.wait(job)


def test_programs_of_any_size_leave_the_connection_working(context):
    with pytest.raises(errors.InvalidArgument, match="under 16 MiB"):
        context.load_program("huge", bytes(17 << 20))
    # Far more than the socket takes at once.
    program = context.load_program("core", core_program(704) + bytes(2 << 20))
    assert (program.name, program.program_memory_bytes) == ("core", 704)


def test_probes_answer_in_the_job_or_in_a_file(accel, context, tmp_path):
    action = messages.ProbeAction(kind=messages.ProbeAction.COUNT, variable="starts")
    probes = [messages.Probe(name="begin", site=0, actions=[action])]
    context.set_probes(probes)
    job = context.wait(context.submit(context.load_network(LAYERS), step=True))
    assert list(job.probe_values) == [1]

    with accel.connection.open_context() as other, open(tmp_path / "dump", "wb") as dump:
        other.set_probes(probes, dump)
        other.wait(other.submit(other.load_network(LAYERS), step=True))
    assert '"starts"' in (tmp_path / "dump").read_text()
