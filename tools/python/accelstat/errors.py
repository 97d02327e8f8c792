"""An exception for each of the daemon's error codes."""

from typing import ClassVar

from . import messages


class Error(Exception):
    """Any failure of the daemon or of a call. `code` is numbered as in gRPC."""

    code: ClassVar[int] = messages.Error.UNKNOWN


class Cancelled(Error):
    code = messages.Error.CANCELLED


class InvalidArgument(Error, ValueError):
    code = messages.Error.INVALID_ARGUMENT


class DeadlineExceeded(Error, TimeoutError):
    code = messages.Error.DEADLINE_EXCEEDED


class NotFound(Error):
    code = messages.Error.NOT_FOUND


class AlreadyExists(Error):
    code = messages.Error.ALREADY_EXISTS


class PermissionDenied(Error):
    code = messages.Error.PERMISSION_DENIED


class ResourceExhausted(Error):
    code = messages.Error.RESOURCE_EXHAUSTED


class FailedPrecondition(Error):
    code = messages.Error.FAILED_PRECONDITION


class Aborted(Error):
    code = messages.Error.ABORTED


class OutOfRange(Error):
    code = messages.Error.OUT_OF_RANGE


class Unimplemented(Error):
    code = messages.Error.UNIMPLEMENTED


class Internal(Error):
    code = messages.Error.INTERNAL


class Unavailable(Error):
    code = messages.Error.UNAVAILABLE


class DataLoss(Error):
    code = messages.Error.DATA_LOSS


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def from_message(error: messages.Error) -> Error:
    return _BY_CODE.get(error.code, Error)(error.message)
