"""Using the device: memory, programs, networks and jobs."""

from collections.abc import Iterable
from typing import BinaryIO, Self

from . import errors, messages
from ._channel import Channel
from .enums import BufferType, Priority
from .messages import AllocateRequest, Request


class Context:
    """An open context. When it or its connection closes, its jobs stop and its memory is freed."""

    def __init__(self, channel: Channel, device: int, uid: int | None, job: str | None) -> None:
        self._channel = channel
        self._device = device
        self._open_waits: dict[int, int] = {}  # Request ids by job, of waits that timed out.
        ask = messages.OpenContextRequest(uid=uid, job=job)
        info = channel.call(Request(device=device, open_context=ask)).context
        self._last_info: messages.ContextInfo | None = None
        self._closed = False
        self.id = info.id
        self.uid = info.uid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._channel.is_open and not self._closed:
            self.close()

    def close(self) -> messages.ContextInfo:
        if self._last_info is None:
            self._closed = True
            while self._open_waits:
                self._channel.forget(self._open_waits.popitem()[1])
            reply = self._call(Request(close_context=messages.CloseContextRequest()))
            self._last_info = reply.context
        return self._last_info

    def allocate(
        self,
        buffer_type: BufferType,
        size: int,
        *,
        page_size: int = 0,
        shards: int = 0,
        top_down: bool | None = None,
        best_fit: bool = False,
        address: int | None = None,
    ) -> messages.Buffer:
        """By default DRAM and TRACE fill from the bottom, and the others from the top."""
        directions = {True: AllocateRequest.TOP_DOWN, False: AllocateRequest.BOTTOM_UP}
        ask = AllocateRequest(
            type=buffer_type,
            size=size,
            page_size=page_size,
            shards=shards,
            direction=None if top_down is None else directions[top_down],
            policy=AllocateRequest.BEST_FIT if best_fit else AllocateRequest.FIRST_FIT,
            address=address,
        )
        return self._call(Request(allocate=ask)).buffer

    def free(self, buffer: messages.Buffer) -> None:
        self._call(Request(free=messages.FreeRequest(type=buffer.type, address=buffer.address)))

    def load_program(self, name: str, elf: bytes) -> messages.Program:
        ask = messages.LoadProgramRequest(name=name, elf=elf)
        return self._call(Request(load_program=ask)).program

    def load_network(
        self, layers: Iterable[messages.Layer], *, input_bytes: int = 0, output_bytes: int = 0
    ) -> messages.Network:
        """Allocates its weights and activations."""
        ask = messages.LoadNetworkRequest(
            layers=layers, input_bytes=input_bytes, output_bytes=output_bytes
        )
        return self._call(Request(load_network=ask)).network

    def unload(self, loaded: messages.Program | messages.Network) -> None:
        self._call(Request(unload=messages.UnloadRequest(id=loaded.id)))

    def set_probes(self, probes: Iterable[messages.Probe], dump: BinaryIO | None = None) -> None:
        """Traces every job. The results go to the file `dump`, or else to `Job.probe_values`."""
        ask = messages.SetProbesRequest(probes=probes, dump=dump is not None)
        fds = [] if dump is None else [dump.fileno()]
        self._channel.call(self._addressed(Request(set_probes=ask)), fds)

    def submit(
        self,
        network: messages.Network,
        *,
        priority: Priority = Priority.NORMAL,
        all_clusters: bool = False,
        step: bool = False,
    ) -> int:
        """Queues one inference, and returns its id. With `step`, held time runs until it ends."""
        ask = messages.SubmitRequest(
            network=network.id, priority=priority, all_clusters=all_clusters, step=step
        )
        return self._call(Request(submit=ask)).job.id

    def wait(self, job: int, *, timeout: float | None = None) -> messages.Job:
        """Returns once the totals include the job. After a time-out it may be called again."""
        request = self._addressed(Request(wait_job=messages.WaitJobRequest(job=job)))
        request_id = self._open_waits.pop(job, None) or self._channel.send(request)
        try:
            return self._channel.receive(request_id, timeout).job
        except errors.DeadlineExceeded:
            self._open_waits[job] = request_id
            raise
        finally:
            if job not in self._open_waits:
                self._channel.forget(request_id)

    def cancel(self, job: int) -> None:
        self._call(Request(cancel_job=messages.CancelJobRequest(job=job)))

    def _addressed(self, request: Request) -> Request:
        request.device, request.context = self._device, self.id
        return request

    def _call(self, request: Request) -> messages.Response:
        return self._channel.call(self._addressed(request))
