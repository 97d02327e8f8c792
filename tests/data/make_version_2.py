#!/usr/bin/env python3
"""Writes the synthetic recordings/v2.rec and state/version-2.sql from the manual and accel.proto,
with none of our code. Both are of a GPU on which uid 1000 has used 740 us, 640 of them in a job."""

import struct
import zlib
from pathlib import Path

HERE = Path(__file__).parent
CHIP, ID = "real::1:amdgpu", "0000:03:00.0"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    out = b""
    for tag, value in fields:
        if isinstance(value, int):
            out += varint(tag << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(tag << 3 | 2) + varint(len(data)) + data
    return out


def job(uid, name, time_us, energy_uj):
    zigzag = 2 * uid if uid >= 0 else -2 * uid - 1
    return message((1, zigzag), (2, name), (3, time_us), (4, energy_uj))


def buffer(time_us):
    return struct.pack("<HHII", 12, 2, 1, 24) + struct.pack("<I4xiIIB3x", 1, 1000, 0, time_us, 0)


def engine(time_us):
    return message((1, "gfx"), (2, time_us), (3, 1))


# At first 700 us and 9000 uJ, of which 2000 were idle. Then a report adds 40 us and 500 uJ.
TOTALS = message(
    (2, 2),
    (6, job(1000, "slurm:7", 600, 6000)),
    (7, engine(700)),
    (8, message((1, 2000), (2, message((1, 2 * 1000), (2, 7000))))),
    (9, message((1, ID), (2, "drm"), (3, "none"), (4, "energy"), (6, 1))),
)
REPORT = message(
    (2, job(1000, "slurm:7", 40, 400)),
    (2, job(-1, "(idle)", 0, 100)),
    (3, engine(40)),
    (4, message((1, 1), (2, 1))),
)


START = struct.pack("<QI", 1_740_787_200 * 10**9, 2) + CHIP.encode()
CHUNKS = [
    (1, 0, START),
    (2, 0, buffer(700)),
    (3, 0, TOTALS),
    (4, 1000, buffer(40)),
    (8, 1000, REPORT[:9]),
    (7, 1000, REPORT[9:]),
    (6, 2000, b""),
]


def recording(version, chunks):
    pieces = [b"\x89ACCREC\n" + struct.pack("<I", version)]
    for kind, ms, payload in chunks:
        pieces += [struct.pack("<IIQ", kind, len(payload), ms * 10**6), payload]
    out, crc = b"", 0
    for piece in pieces:
        crc = zlib.crc32(piece, crc)
        out += piece + struct.pack("<I", crc)
    return out


def insert(table, *values):
    crc, cells = 0, []
    for value in values:
        if isinstance(value, int):
            crc = zlib.crc32(struct.pack("<q", value), crc)
        else:
            crc = zlib.crc32(value.encode() if isinstance(value, str) else value, crc)
        cells.append(f"X'{value.hex()}'" if isinstance(value, bytes) else repr(value))
    return f"INSERT INTO {table} VALUES({', '.join(cells)}, {crc});\n"


def state():
    version_1 = (HERE / "state/version-1.sql").read_text()
    schema = version_1[version_1.index("PRAGMA") : version_1.index("\n-- The checkpoint")]
    slot = zlib.crc32(ID.encode()) | 1 << 31
    rows = b"accelstat v2"
    for uid, name, time_us, energy_uj in [
        (-1, b"(idle)", 0, 2000),
        (1000, b"", 100, 1000),
        (1000, b"slurm:7", 600, 6000),
    ]:
        rows += struct.pack("<iBBHQQ", uid, 1, 1, len(name), time_us, energy_uj) + name
    report = message((1, buffer(40))) + REPORT + message((5, message((1, "meter"), (2, 9500))))
    return (
        "-- A synthetic state.db of version 2, written by ../make_version_2.py and not by acceld.\n"
        + schema.replace("user_version = 1", "user_version = 2")
        + "CREATE TABLE recoveries(unix_s INTEGER, damage TEXT, folder TEXT, crc INTEGER);\n"
        + insert("devices", slot, CHIP, 0, 0, 0, 0, 0, message((1, buffer(700))) + TOTALS)
        + insert("history", 900, 1_740_700_800, slot, rows)
        + insert("journal", 1, slot, 1_740_787_210, CHIP, 5, 0, 0, report)
        + insert("recoveries", 1_740_000_000, "a sample", "damaged-sample")
    )


if __name__ == "__main__":
    (HERE / "recordings/v2.rec").write_bytes(recording(2, CHUNKS))
    (HERE / "state/version-2.sql").write_text(state())
