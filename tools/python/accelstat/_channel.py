"""The socket's framing: sends requests, joins paged replies, and keeps each for its caller."""

import os
import select
import socket
import struct
import time
from collections import deque
from collections.abc import Sequence

from google.protobuf.message import DecodeError

from . import errors
from .messages import Request, Response

_LENGTH = struct.Struct(">I")
_MAX_FRAME_BYTES = 16 << 20


class Channel:
    def __init__(self, path: str, timeout: float | None) -> None:
        self.path = path
        self.timeout = timeout  # For calls that the daemon answers at once.
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(path)
        except OSError:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self._last_id = 0
        self._input = bytearray()
        self._replies: dict[int, deque[Response]] = {}  # Only for ids that someone wants.
        self._descriptors: list[int] = []
        self._broken: errors.Error | None = None

    @property
    def is_open(self) -> bool:
        return self._broken is None

    def close(self) -> None:
        self._break(errors.FailedPrecondition(f"{self.path}: the connection is closed"))
        while self._descriptors:
            os.close(self._descriptors.pop())

    def call(self, request: Request, fds: Sequence[int] = ()) -> Response:
        return self.receive_last(self.send(request, fds), self.timeout)

    def send(self, request: Request, fds: Sequence[int] = ()) -> int:
        """Returns the request's id. Its replies are kept until `forget`."""
        request.id = self._last_id = self._last_id + 1
        body = request.SerializeToString()
        if len(body) > _MAX_FRAME_BYTES:
            # The daemon would close the connection, and every context on it.
            raise errors.InvalidArgument(f"a request must be under 16 MiB, not {len(body)} bytes")
        self._check()
        self._replies[request.id] = deque()
        try:
            self._write(memoryview(_LENGTH.pack(len(body)) + body), fds)
        except BaseException:
            self._break(errors.Unavailable(f"{self.path}: a request was only partly sent"))
            raise
        return request.id

    def receive(self, request_id: int, timeout: float | None) -> Response:
        """The next whole reply with that id. After a time-out it may be called again."""
        deadline = _deadline(timeout)
        replies = self._replies.get(request_id)
        if replies is None:
            raise errors.NotFound(f"request {request_id} has no more replies")
        while not replies or replies[0].more:
            self._wait(select.POLLIN, deadline)
        response = replies.popleft()
        if response.HasField("error"):
            raise errors.from_message(response.error)
        return response

    def receive_last(self, request_id: int, timeout: float | None) -> Response:
        try:
            return self.receive(request_id, timeout)
        finally:
            self.forget(request_id)

    def forget(self, request_id: int) -> None:
        self._replies.pop(request_id, None)

    def take_descriptor(self) -> int:
        if not self._descriptors:
            raise errors.ResourceExhausted(f"{self.path}: the reply's descriptor did not arrive")
        return self._descriptors.pop()

    def _check(self) -> None:
        if self._broken:
            raise self._broken.with_traceback(None)

    def _break(self, why: errors.Error) -> None:
        self._broken = self._broken or why
        self._socket.close()

    def _write(self, frame: memoryview, fds: Sequence[int]) -> None:
        deadline = _deadline(self.timeout)
        while frame:
            rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", fd)) for fd in fds]
            try:
                frame = frame[self._socket.sendmsg([frame], rights, socket.MSG_NOSIGNAL) :]
                fds = ()
            except BlockingIOError:
                # Read meanwhile: the daemon takes no request while its replies are unread.
                self._wait(select.POLLIN | select.POLLOUT, deadline)
                self._check()
            except ConnectionError:
                return  # The daemon has hung up. Its last message, still unread, says why.

    def _wait(self, events: int, deadline: float | None) -> None:
        """Waits for one of the events, and takes in whatever has arrived."""
        self._check()
        poll = select.poll()
        poll.register(self._socket, events)
        if not poll.poll(None if deadline is None else max(0, deadline - time.monotonic()) * 1000):
            raise errors.DeadlineExceeded(f"{self.path}: the daemon did not answer in time")
        try:
            data, fds, _, _ = socket.recv_fds(self._socket, 1 << 16, 1)
        except BlockingIOError:
            return
        except ConnectionError:
            data, fds = b"", []
        self._descriptors += fds
        self._input += data
        if not data:
            self._break(errors.Unavailable(f"{self.path}: the daemon closed the connection"))
        try:
            self._take_frames()
        except DecodeError:
            self._break(errors.DataLoss(f"{self.path}: not the socket of acceld"))

    def _take_frames(self) -> None:
        while len(self._input) >= _LENGTH.size:
            (length,) = _LENGTH.unpack_from(self._input)
            if length > _MAX_FRAME_BYTES:
                raise DecodeError("the frame is too long")
            end = _LENGTH.size + length
            if len(self._input) < end:
                return
            self._keep(Response.FromString(bytes(self._input[_LENGTH.size : end])))
            del self._input[:end]

    def _keep(self, page: Response) -> None:
        if page.id == 0:
            self._break(errors.from_message(page.error))
        replies = self._replies.get(page.id)
        if replies is None:
            return
        if replies and replies[-1].more:
            _append_page(replies[-1], page)
        else:
            replies.append(page)


def _deadline(timeout: float | None) -> float | None:
    return None if timeout is None else time.monotonic() + timeout


def _append_page(whole: Response, page: Response) -> None:
    # Merging appends repeated fields, but would replace a text.
    if page.HasField("file"):
        whole.file.text += page.file.text
    else:
        whole.MergeFrom(page)
    whole.more = page.more
