#!/usr/bin/env python3
"""Writes the synthetic recordings/v3.rec and the rows of state/version-3.sql from the manual and
the .proto files, with none of our code. Both are of a GPU on which uid 1000 has used 740 us, 640 of
them in a job, in the minute after 2025-03-01T00:00Z. The daemon stood still for that minute."""

import struct
import zlib

from make_version_2 import CHIP, HERE, ID, START, buffer, job, message, recording

MARCH = 1_740_787_200
UUID = f"{1:032}"
SLOT = zlib.crc32(ID.encode()) | 1 << 31
ABOUT = message((1, ID), (2, "drm"), (3, "none"), (4, "energy"), (6, 1))
IN_JOB = job(1000, "slurm:7", 640, 6400) + message((5, 0))
LABELS = message((1, "slurm:7"), (2, message((2, "physics"))))
REPORT = message(
    (2, IN_JOB),
    (2, job(1000, "", 100, 0)),
    (2, job(-1, "(idle)", 0, 2100)),
    (4, message((1, 1), (2, 1))),
)


def crc(number, data):
    return zlib.crc32(struct.pack("<q", number) + data)


def message_row(table, data, more=""):
    return f"INSERT INTO {table} VALUES({SLOT}, X'{data.hex()}', {crc(SLOT, data)}{more});\n"


def rows():
    record = message((1, ABOUT), (2, CHIP), (9, MARCH * 10**6), (10, (MARCH + 60) * 10**6))
    usage = "INSERT INTO usage(start_unix_s, seconds, uid, job, device, time_us, energy_uj,"
    return (
        f"INSERT INTO hosts VALUES(1, 'sample', '{UUID}', '', 0, 0, {crc(0, UUID.encode())});\n"
        + message_row("devices", record, f", '{ID}', 'amdgpu', 0, {MARCH}, {MARCH + 60}")
        + message_row("totals", message((1, message((1, buffer(0)), (2, 2))), (4, 1000)))
        + message_row("journal", message((1, REPORT), (3, MARCH + 60)))
        + f"INSERT INTO jobs VALUES(1, 1000, 'slurm:7', 0, {crc(1000, b'slurm:7')}, {MARCH}),\n"
        + f"  (2, -1, '(idle)', 0, {crc(-1, b'(idle)')}, {MARCH});\n"
        + f"{usage} time_basis, unmetered,\n"
        + "  held_us, held_share_us, memory_mib_s, peak_memory_bytes, unheld_time_us,\n"
        + "  first_second, last_second)\n"
        + f"  VALUES({MARCH}, 60, -1, 2, {SLOT}, 0, 2100, 1, 0, 0, 0, 0, 0, 0, 0, 60),\n"
        + f"  ({MARCH}, 60, 1000, 0, {SLOT}, 100, 0, 1, 0, 0, 0, 0, 0, 100, 0, 60),\n"
        + f"  ({MARCH}, 60, 1000, 1, {SLOT}, 640, 6400, 1, 0, 900, 800, 7, 4096, 0, 5, 6);\n"
        + f"INSERT INTO labels VALUES({MARCH}, X'{LABELS.hex()}', {crc(MARCH, LABELS)},\n"
        + "  'slurm:7', NULL, 'physics', NULL, NULL, NULL, NULL, NULL);\n"
        + f"INSERT INTO minutes VALUES({MARCH});\n"
        + f"INSERT INTO gaps VALUES({SLOT}, {MARCH}, {MARCH + 61}, 'stalled', "
        + f"{(SLOT + 2 * MARCH + 61 + len('stalled')) % 32749});\n"
    )


chunks = [
    (1, 0, START),
    (3, 0, message((9, ABOUT))),
    (7, 60_000, REPORT + message((10, 60 * 10**6), (11, "stalled"))),
    (6, 60_000, b""),
]
(HERE / "recordings/v3.rec").write_bytes(recording(3, chunks))
state = HERE / "state/version-3.sql"
tables, mark, _ = state.read_text().partition("-- The rows.\n")
state.write_text(tables + mark + rows())
