"""Finding acceld and accelctl, and reporting their failures."""

import os
import shutil

from . import _bundled, errors

_EXIT_WRONG_USAGE = 2


def find_program(name: str) -> str:
    folder = os.environ.get("ACCEL_BIN") or None
    if path := shutil.which(name, path=folder or _bundled.PROGRAMS):
        return path
    if folder:
        raise errors.NotFound(f"{name} is not in $ACCEL_BIN, which is {folder}")
    raise errors.NotFound(
        f"{name} is not on PATH; install accelstat's programs, or set $ACCEL_BIN to their folder"
    )


def failure(name: str, status: int, log: str) -> errors.Error:
    """The exception for a program that ended with that status, having said `log`."""
    kind = errors.InvalidArgument if status == _EXIT_WRONG_USAGE else errors.Error
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
    return kind(log.strip() or f"{name} {ending}")
