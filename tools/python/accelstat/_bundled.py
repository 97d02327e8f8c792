"""What only the wheel of tools/make-wheel has: the programs, and a protobuf to fall back on."""

import os
import signal
import sys
from pathlib import Path

_FOLDER = Path(__file__).with_name("_bundle")
PROGRAMS = _FOLDER / "bin" if _FOLDER.is_dir() else None

if PROGRAMS:
    sys.path.append(str(_FOLDER / "python"))


def run_program() -> None:
    """The commands acceld and accelctl."""
    program = _FOLDER / "bin" / Path(sys.argv[0]).name
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(program, [str(program), *sys.argv[1:]])
