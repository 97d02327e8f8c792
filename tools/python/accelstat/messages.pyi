# Made from accel.proto by tools/python/make_messages.py. Do not edit.
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from google.protobuf.message import Message

class Request(Message):
    id: int
    device: int
    context: int
    devices: DevicesRequest
    snapshot: SnapshotRequest
    get: GetRequest
    clear: ClearRequest
    watch: WatchRequest
    advance: AdvanceRequest
    wait: WaitRequest
    unwatch: UnwatchRequest
    memory_view: MemoryViewRequest
    reset_peak: ResetPeakRequest
    open_context: OpenContextRequest
    close_context: CloseContextRequest
    allocate: AllocateRequest
    free: FreeRequest
    load_program: LoadProgramRequest
    load_network: LoadNetworkRequest
    unload: UnloadRequest
    submit: SubmitRequest
    wait_job: WaitJobRequest
    cancel_job: CancelJobRequest
    inject: InjectRequest
    history: HistoryRequest
    record: RecordRequest
    stop_record: StopRecordRequest
    set_probes: SetProbesRequest
    map: MapRequest
    processes: ProcessesRequest
    backup: BackupRequest
    def __init__(
        self, *,
        id: int | None = ...,
        device: int | None = ...,
        context: int | None = ...,
        devices: DevicesRequest | None = ...,
        snapshot: SnapshotRequest | None = ...,
        get: GetRequest | None = ...,
        clear: ClearRequest | None = ...,
        watch: WatchRequest | None = ...,
        advance: AdvanceRequest | None = ...,
        wait: WaitRequest | None = ...,
        unwatch: UnwatchRequest | None = ...,
        memory_view: MemoryViewRequest | None = ...,
        reset_peak: ResetPeakRequest | None = ...,
        open_context: OpenContextRequest | None = ...,
        close_context: CloseContextRequest | None = ...,
        allocate: AllocateRequest | None = ...,
        free: FreeRequest | None = ...,
        load_program: LoadProgramRequest | None = ...,
        load_network: LoadNetworkRequest | None = ...,
        unload: UnloadRequest | None = ...,
        submit: SubmitRequest | None = ...,
        wait_job: WaitJobRequest | None = ...,
        cancel_job: CancelJobRequest | None = ...,
        inject: InjectRequest | None = ...,
        history: HistoryRequest | None = ...,
        record: RecordRequest | None = ...,
        stop_record: StopRecordRequest | None = ...,
        set_probes: SetProbesRequest | None = ...,
        map: MapRequest | None = ...,
        processes: ProcessesRequest | None = ...,
        backup: BackupRequest | None = ...,
    ) -> None: ...

class Response(Message):
    id: int
    more: bool
    error: Error
    done: Done
    devices: DeviceList
    snapshot: Snapshot
    file: FileText
    memory_view: MemoryView
    context: ContextInfo
    buffer: Buffer
    program: Program
    network: Network
    job: Job
    history: History
    record_chunk: RecordChunk
    processes: ProcessList
    def __init__(
        self, *,
        id: int | None = ...,
        more: bool | None = ...,
        error: Error | None = ...,
        done: Done | None = ...,
        devices: DeviceList | None = ...,
        snapshot: Snapshot | None = ...,
        file: FileText | None = ...,
        memory_view: MemoryView | None = ...,
        context: ContextInfo | None = ...,
        buffer: Buffer | None = ...,
        program: Program | None = ...,
        network: Network | None = ...,
        job: Job | None = ...,
        history: History | None = ...,
        record_chunk: RecordChunk | None = ...,
        processes: ProcessList | None = ...,
    ) -> None: ...

class Error(Message):
    OK: ClassVar[int]
    CANCELLED: ClassVar[int]
    UNKNOWN: ClassVar[int]
    INVALID_ARGUMENT: ClassVar[int]
    DEADLINE_EXCEEDED: ClassVar[int]
    NOT_FOUND: ClassVar[int]
    ALREADY_EXISTS: ClassVar[int]
    PERMISSION_DENIED: ClassVar[int]
    RESOURCE_EXHAUSTED: ClassVar[int]
    FAILED_PRECONDITION: ClassVar[int]
    ABORTED: ClassVar[int]
    OUT_OF_RANGE: ClassVar[int]
    UNIMPLEMENTED: ClassVar[int]
    INTERNAL: ClassVar[int]
    UNAVAILABLE: ClassVar[int]
    DATA_LOSS: ClassVar[int]
    code: int
    message: str
    def __init__(
        self, *,
        code: int | None = ...,
        message: str | None = ...,
    ) -> None: ...

class Done(Message):
    def __init__(self) -> None: ...

class DevicesRequest(Message):
    def __init__(self) -> None: ...

class DeviceList(Message):
    devices: Sequence[Device]
    store_problem: str
    mount: str
    plain_files: bool
    clock_unix_s: int
    searches: Sequence[str]
    recoveries: Sequence[Recovery]
    def __init__(
        self, *,
        devices: Iterable[Device] | None = ...,
        store_problem: str | None = ...,
        mount: str | None = ...,
        plain_files: bool | None = ...,
        clock_unix_s: int | None = ...,
        searches: Iterable[str] | None = ...,
        recoveries: Iterable[Recovery] | None = ...,
    ) -> None: ...

class Recovery(Message):
    unix_s: int
    damage: str
    folder: str
    def __init__(
        self, *,
        unix_s: int | None = ...,
        damage: str | None = ...,
        folder: str | None = ...,
    ) -> None: ...

class Device(Message):
    index: int
    chip: str
    clusters: int
    metrics_version: int
    firmware_version: str
    health: Health
    chip_file: str
    sensors: Sensors
    id: str
    source: str
    bases: Bases
    notes: Sequence[str]
    memory: Sequence[MemoryRegion]
    def __init__(
        self, *,
        index: int | None = ...,
        chip: str | None = ...,
        clusters: int | None = ...,
        metrics_version: int | None = ...,
        firmware_version: str | None = ...,
        health: Health | None = ...,
        chip_file: str | None = ...,
        sensors: Sensors | None = ...,
        id: str | None = ...,
        source: str | None = ...,
        bases: Bases | None = ...,
        notes: Iterable[str] | None = ...,
        memory: Iterable[MemoryRegion] | None = ...,
    ) -> None: ...

class Bases(Message):
    UNKNOWN: ClassVar[int]
    MEASURED: ClassVar[int]
    ESTIMATED: ClassVar[int]
    SIMULATED: ClassVar[int]
    time: int
    energy: int
    power: int
    temperature: int
    memory: int
    def __init__(
        self, *,
        time: int | None = ...,
        energy: int | None = ...,
        power: int | None = ...,
        temperature: int | None = ...,
        memory: int | None = ...,
    ) -> None: ...

class MemoryRegion(Message):
    name: str
    used_bytes: int
    total_bytes: int
    def __init__(
        self, *,
        name: str | None = ...,
        used_bytes: int | None = ...,
        total_bytes: int | None = ...,
    ) -> None: ...

class Sensors(Message):
    temperature_millicelsius: int
    power_microwatts: int
    energy_microjoules: int
    def __init__(
        self, *,
        temperature_millicelsius: int | None = ...,
        power_microwatts: int | None = ...,
        energy_microjoules: int | None = ...,
    ) -> None: ...

class Health(Message):
    status: str
    stale: bool
    sample_age_ms: int
    simulated_time_ns: int
    lag_ns: int
    frequency_khz: int
    crash_count: int
    watchdog_timeout_count: int
    gap_count: int
    buffers_received: int
    time_held: bool
    def __init__(
        self, *,
        status: str | None = ...,
        stale: bool | None = ...,
        sample_age_ms: int | None = ...,
        simulated_time_ns: int | None = ...,
        lag_ns: int | None = ...,
        frequency_khz: int | None = ...,
        crash_count: int | None = ...,
        watchdog_timeout_count: int | None = ...,
        gap_count: int | None = ...,
        buffers_received: int | None = ...,
        time_held: bool | None = ...,
    ) -> None: ...

class MapRequest(Message):
    def __init__(self) -> None: ...

class SnapshotRequest(Message):
    omit_uids: bool
    def __init__(
        self, *,
        omit_uids: bool | None = ...,
    ) -> None: ...

class Snapshot(Message):
    device: Device
    metrics: Mapping[str, int]
    clusters: Sequence[Cluster]
    frequencies_khz: Sequence[int]
    uids: Sequence[UidUsage]
    threads: Sequence[ThreadStack]
    rejected: Mapping[str, int]
    evicted_uids: int
    dropped_updates: int
    jobs: Sequence[JobUsage]
    engines: Sequence[EngineUsage]
    energy: EnergyParts
    def __init__(
        self, *,
        device: Device | None = ...,
        metrics: Mapping[str, int] | None = ...,
        clusters: Iterable[Cluster] | None = ...,
        frequencies_khz: Iterable[int] | None = ...,
        uids: Iterable[UidUsage] | None = ...,
        threads: Iterable[ThreadStack] | None = ...,
        rejected: Mapping[str, int] | None = ...,
        evicted_uids: int | None = ...,
        dropped_updates: int | None = ...,
        jobs: Iterable[JobUsage] | None = ...,
        engines: Iterable[EngineUsage] | None = ...,
        energy: EnergyParts | None = ...,
    ) -> None: ...

class JobUsage(Message):
    uid: int
    job: str
    time_us: int
    energy_uj: int
    is_private: bool
    def __init__(
        self, *,
        uid: int | None = ...,
        job: str | None = ...,
        time_us: int | None = ...,
        energy_uj: int | None = ...,
        is_private: bool | None = ...,
    ) -> None: ...

class EngineUsage(Message):
    name: str
    time_us: int
    capacity: int
    def __init__(
        self, *,
        name: str | None = ...,
        time_us: int | None = ...,
        capacity: int | None = ...,
    ) -> None: ...

class EnergyParts(Message):
    idle_uj: int
    uids: Sequence[UidEnergy]
    def __init__(
        self, *,
        idle_uj: int | None = ...,
        uids: Iterable[UidEnergy] | None = ...,
    ) -> None: ...

class UidEnergy(Message):
    uid: int
    energy_uj: int
    def __init__(
        self, *,
        uid: int | None = ...,
        energy_uj: int | None = ...,
    ) -> None: ...

class ProcessesRequest(Message):
    follow: bool
    def __init__(
        self, *,
        follow: bool | None = ...,
    ) -> None: ...

class ProcessList(Message):
    processes: Sequence[ProcessUsage]
    uids: Sequence[MemoryHolder]
    followed_us: int
    clock_ns: int
    def __init__(
        self, *,
        processes: Iterable[ProcessUsage] | None = ...,
        uids: Iterable[MemoryHolder] | None = ...,
        followed_us: int | None = ...,
        clock_ns: int | None = ...,
    ) -> None: ...

class ProcessUsage(Message):
    pid: int
    uid: int
    command: str
    job: str
    time_us: int
    memory_bytes: int
    engines: Sequence[EngineUsage]
    def __init__(
        self, *,
        pid: int | None = ...,
        uid: int | None = ...,
        command: str | None = ...,
        job: str | None = ...,
        time_us: int | None = ...,
        memory_bytes: int | None = ...,
        engines: Iterable[EngineUsage] | None = ...,
    ) -> None: ...

class Cluster(Message):
    metrics: Mapping[str, int]
    def __init__(
        self, *,
        metrics: Mapping[str, int] | None = ...,
    ) -> None: ...

class UidUsage(Message):
    uid: int
    time_us: Sequence[int]
    def __init__(
        self, *,
        uid: int | None = ...,
        time_us: Iterable[int] | None = ...,
    ) -> None: ...

class ThreadStack(Message):
    id: int
    name: str
    max_stack_bytes: int
    def __init__(
        self, *,
        id: int | None = ...,
        name: str | None = ...,
        max_stack_bytes: int | None = ...,
    ) -> None: ...

class GetRequest(Message):
    name: str
    def __init__(
        self, *,
        name: str | None = ...,
    ) -> None: ...

class FileText(Message):
    text: bytes
    stale: bool
    def __init__(
        self, *,
        text: bytes | None = ...,
        stale: bool | None = ...,
    ) -> None: ...

class ClearRequest(Message):
    name: str
    def __init__(
        self, *,
        name: str | None = ...,
    ) -> None: ...

class WatchRequest(Message):
    interval_ms: int
    omit_uids: bool
    def __init__(
        self, *,
        interval_ms: int | None = ...,
        omit_uids: bool | None = ...,
    ) -> None: ...

class UnwatchRequest(Message):
    watch_id: int
    def __init__(
        self, *,
        watch_id: int | None = ...,
    ) -> None: ...

class AdvanceRequest(Message):
    time_ns: int
    def __init__(
        self, *,
        time_ns: int | None = ...,
    ) -> None: ...

class WaitRequest(Message):
    def __init__(self) -> None: ...

class MemoryViewRequest(Message):
    type: int
    with_blocks: bool
    def __init__(
        self, *,
        type: int | None = ...,
        with_blocks: bool | None = ...,
    ) -> None: ...

class MemoryView(Message):
    buffer_type: int
    num_banks: int
    total_bytes_per_bank: int
    total_bytes_allocated_per_bank: int
    total_bytes_free_per_bank: int
    largest_contiguous_bytes_free_per_bank: int
    peak_bytes_allocated_per_bank: int
    total_bytes: int
    total_bytes_allocated: int
    total_bytes_free: int
    peak_bytes_allocated: int
    base_address: int
    uids: Sequence[MemoryHolder]
    processes: Sequence[MemoryHolder]
    block_table: Sequence[MemoryBlock]
    def __init__(
        self, *,
        buffer_type: int | None = ...,
        num_banks: int | None = ...,
        total_bytes_per_bank: int | None = ...,
        total_bytes_allocated_per_bank: int | None = ...,
        total_bytes_free_per_bank: int | None = ...,
        largest_contiguous_bytes_free_per_bank: int | None = ...,
        peak_bytes_allocated_per_bank: int | None = ...,
        total_bytes: int | None = ...,
        total_bytes_allocated: int | None = ...,
        total_bytes_free: int | None = ...,
        peak_bytes_allocated: int | None = ...,
        base_address: int | None = ...,
        uids: Iterable[MemoryHolder] | None = ...,
        processes: Iterable[MemoryHolder] | None = ...,
        block_table: Iterable[MemoryBlock] | None = ...,
    ) -> None: ...

class MemoryHolder(Message):
    uid: int
    pid: int
    bytes: int
    buffers: int
    def __init__(
        self, *,
        uid: int | None = ...,
        pid: int | None = ...,
        bytes: int | None = ...,
        buffers: int | None = ...,
    ) -> None: ...

class MemoryBlock(Message):
    address: int
    size: int
    allocated: bool
    owner: BlockOwner
    def __init__(
        self, *,
        address: int | None = ...,
        size: int | None = ...,
        allocated: bool | None = ...,
        owner: BlockOwner | None = ...,
    ) -> None: ...

class BlockOwner(Message):
    uid: int
    pid: int
    context: int
    def __init__(
        self, *,
        uid: int | None = ...,
        pid: int | None = ...,
        context: int | None = ...,
    ) -> None: ...

class ResetPeakRequest(Message):
    type: int
    def __init__(
        self, *,
        type: int | None = ...,
    ) -> None: ...

class OpenContextRequest(Message):
    uid: int
    def __init__(
        self, *,
        uid: int | None = ...,
    ) -> None: ...

class CloseContextRequest(Message):
    def __init__(self) -> None: ...

class ContextInfo(Message):
    id: int
    uid: int
    pid: int
    peak_memory_bytes: int
    def __init__(
        self, *,
        id: int | None = ...,
        uid: int | None = ...,
        pid: int | None = ...,
        peak_memory_bytes: int | None = ...,
    ) -> None: ...

class AllocateRequest(Message):
    DEFAULT_DIRECTION: ClassVar[int]
    BOTTOM_UP: ClassVar[int]
    TOP_DOWN: ClassVar[int]
    FIRST_FIT: ClassVar[int]
    BEST_FIT: ClassVar[int]
    type: int
    size: int
    page_size: int
    shards: int
    direction: int
    policy: int
    address: int
    def __init__(
        self, *,
        type: int | None = ...,
        size: int | None = ...,
        page_size: int | None = ...,
        shards: int | None = ...,
        direction: int | None = ...,
        policy: int | None = ...,
        address: int | None = ...,
    ) -> None: ...

class Buffer(Message):
    type: int
    address: int
    bytes_per_bank: int
    total_bytes: int
    def __init__(
        self, *,
        type: int | None = ...,
        address: int | None = ...,
        bytes_per_bank: int | None = ...,
        total_bytes: int | None = ...,
    ) -> None: ...

class FreeRequest(Message):
    type: int
    address: int
    def __init__(
        self, *,
        type: int | None = ...,
        address: int | None = ...,
    ) -> None: ...

class LoadProgramRequest(Message):
    name: str
    elf: bytes
    def __init__(
        self, *,
        name: str | None = ...,
        elf: bytes | None = ...,
    ) -> None: ...

class Program(Message):
    id: int
    name: str
    program_memory_bytes: int
    limit_bytes: int
    data_memory_bytes: int
    def __init__(
        self, *,
        id: int | None = ...,
        name: str | None = ...,
        program_memory_bytes: int | None = ...,
        limit_bytes: int | None = ...,
        data_memory_bytes: int | None = ...,
    ) -> None: ...

class LoadNetworkRequest(Message):
    layers: Sequence[Layer]
    input_bytes: int
    output_bytes: int
    def __init__(
        self, *,
        layers: Iterable[Layer] | None = ...,
        input_bytes: int | None = ...,
        output_bytes: int | None = ...,
    ) -> None: ...

class Layer(Message):
    m: int
    n: int
    k: int
    input_bytes: int
    repeats: int
    weight_sets: int
    output_depth: int
    def __init__(
        self, *,
        m: int | None = ...,
        n: int | None = ...,
        k: int | None = ...,
        input_bytes: int | None = ...,
        repeats: int | None = ...,
        weight_sets: int | None = ...,
        output_depth: int | None = ...,
    ) -> None: ...

class Network(Message):
    id: int
    weights: Buffer
    activations: Buffer
    def __init__(
        self, *,
        id: int | None = ...,
        weights: Buffer | None = ...,
        activations: Buffer | None = ...,
    ) -> None: ...

class UnloadRequest(Message):
    id: int
    def __init__(
        self, *,
        id: int | None = ...,
    ) -> None: ...

class SubmitRequest(Message):
    NORMAL: ClassVar[int]
    LOW: ClassVar[int]
    HIGH: ClassVar[int]
    REALTIME: ClassVar[int]
    network: int
    priority: int
    all_clusters: bool
    step: bool
    def __init__(
        self, *,
        network: int | None = ...,
        priority: int | None = ...,
        all_clusters: bool | None = ...,
        step: bool | None = ...,
    ) -> None: ...

class WaitJobRequest(Message):
    job: int
    def __init__(
        self, *,
        job: int | None = ...,
    ) -> None: ...

class CancelJobRequest(Message):
    job: int
    def __init__(
        self, *,
        job: int | None = ...,
    ) -> None: ...

class Job(Message):
    id: int
    cycles: int
    latency_ns: int
    probe_values: Sequence[int]
    def __init__(
        self, *,
        id: int | None = ...,
        cycles: int | None = ...,
        latency_ns: int | None = ...,
        probe_values: Iterable[int] | None = ...,
    ) -> None: ...

class SetProbesRequest(Message):
    probes: Sequence[Probe]
    dump: bool
    def __init__(
        self, *,
        probes: Iterable[Probe] | None = ...,
        dump: bool | None = ...,
    ) -> None: ...

class Probe(Message):
    name: str
    site: int
    actions: Sequence[ProbeAction]
    def __init__(
        self, *,
        name: str | None = ...,
        site: int | None = ...,
        actions: Iterable[ProbeAction] | None = ...,
    ) -> None: ...

class ProbeAction(Message):
    TIMESTAMP: ClassVar[int]
    TIMESTAMP32: ClassVar[int]
    COUNT: ClassVar[int]
    READ_REG: ClassVar[int]
    WRITE_REG: ClassVar[int]
    kind: int
    variable: str
    array_size: int
    address: int
    mask: int
    value: int
    def __init__(
        self, *,
        kind: int | None = ...,
        variable: str | None = ...,
        array_size: int | None = ...,
        address: int | None = ...,
        mask: int | None = ...,
        value: int | None = ...,
    ) -> None: ...

class InjectRequest(Message):
    fault: str
    time_ns: int
    def __init__(
        self, *,
        fault: str | None = ...,
        time_ns: int | None = ...,
    ) -> None: ...

class HistoryRequest(Message):
    WHOLE: ClassVar[int]
    MINUTE: ClassVar[int]
    HOUR: ClassVar[int]
    DAY: ClassVar[int]
    MONTH: ClassVar[int]
    since_unix_s: int
    until_unix_s: int
    uid: int
    by: int
    all_devices: bool
    zone: Sequence[ZoneOffset]
    per_job: bool
    job: str
    with_idle: bool
    tz: str
    def __init__(
        self, *,
        since_unix_s: int | None = ...,
        until_unix_s: int | None = ...,
        uid: int | None = ...,
        by: int | None = ...,
        all_devices: bool | None = ...,
        zone: Iterable[ZoneOffset] | None = ...,
        per_job: bool | None = ...,
        job: str | None = ...,
        with_idle: bool | None = ...,
        tz: str | None = ...,
    ) -> None: ...

class ZoneOffset(Message):
    from_unix_s: int
    seconds: int
    def __init__(
        self, *,
        from_unix_s: int | None = ...,
        seconds: int | None = ...,
    ) -> None: ...

class History(Message):
    rows: Sequence[HistoryRow]
    since_unix_s: int
    until_unix_s: int
    idle_energy_uj: int
    recoveries: Sequence[Recovery]
    coarse_rows: int
    gaps: Sequence[Gap]
    simulated_left_out: bool
    def __init__(
        self, *,
        rows: Iterable[HistoryRow] | None = ...,
        since_unix_s: int | None = ...,
        until_unix_s: int | None = ...,
        idle_energy_uj: int | None = ...,
        recoveries: Iterable[Recovery] | None = ...,
        coarse_rows: int | None = ...,
        gaps: Iterable[Gap] | None = ...,
        simulated_left_out: bool | None = ...,
    ) -> None: ...

class Gap(Message):
    device: str
    start_unix_s: int
    end_unix_s: int
    cause: str
    def __init__(
        self, *,
        device: str | None = ...,
        start_unix_s: int | None = ...,
        end_unix_s: int | None = ...,
        cause: str | None = ...,
    ) -> None: ...

class HistoryRow(Message):
    start_unix_s: int
    seconds: int
    uid: int
    time_us: int
    job: str
    energy_uj: int
    energy_partial: bool
    time_basis: int
    def __init__(
        self, *,
        start_unix_s: int | None = ...,
        seconds: int | None = ...,
        uid: int | None = ...,
        time_us: int | None = ...,
        job: str | None = ...,
        energy_uj: int | None = ...,
        energy_partial: bool | None = ...,
        time_basis: int | None = ...,
    ) -> None: ...

class BackupRequest(Message):
    def __init__(self) -> None: ...

class RecordRequest(Message):
    duration_ns: int
    def __init__(
        self, *,
        duration_ns: int | None = ...,
    ) -> None: ...

class StopRecordRequest(Message):
    record_id: int
    def __init__(
        self, *,
        record_id: int | None = ...,
    ) -> None: ...

class RecordChunk(Message):
    data: bytes
    last: bool
    def __init__(
        self, *,
        data: bytes | None = ...,
        last: bool | None = ...,
    ) -> None: ...
