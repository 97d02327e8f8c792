"""Real processes hold stand-ins for a GPU, and acceld must charge what this script says they used.

    unshare --mount python3 stand_in_clients.py KILLS

A stand-in is an O_PATH descriptor of a node 226:128. Its text, and its process's cgroup, are files
that are bound over those in /proc. The daemon runs with the capabilities of its systemd unit.
"""

import json
import os
import random
import re
import select
import signal
import stat
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

UNIT = Path(__file__).parents[3] / "tools/packaging/acceld.service"
FD = 77
CONTAINER = "c0ffee00" * 8
CGROUPS = {
    "slurm:11": "/system.slice/slurmstepd.scope/job_11/step_0",
    "slurm:12": "/system.slice/slurmstepd.scope/job_12/step_batch",
    f"container:{CONTAINER}": f"/system.slice/docker-{CONTAINER}.scope",
    "unit:infer.service": "/system.slice/infer.service",
}
# It prints its pid. At the first SIGUSR1 it opens the node, and at each later one it forks; after
# either, the new holder prints its pid.
HOLDER = f"""
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.write(1, b"%10d" % os.getpid())
signal.sigwait([signal.SIGUSR1])
os.dup2(os.open(sys.argv[1], os.O_PATH), {FD})
while True:
    os.write(1, b"%10d" % os.getpid())
    while signal.sigwait([signal.SIGUSR1]) and os.fork() != 0:
        pass
"""


def as_user(uid):
    # The one capability lets the user reach a checkout in a private home.
    reach = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *reach]


@dataclass
class Client:
    number: int
    uid: int
    busy_us: int = 0
    holders: list = field(default_factory=list)  # Of (pid, job). The first is charged.


class Machine:
    def __init__(self, root, cleanup):
        self.root, self.cleanup = root, cleanup
        self.used: Counter[tuple[int, str]] = Counter()
        self.opened = 0
        self.pids, self.tell_pid = os.pipe()
        os.mknod(root / "node", stat.S_IFCHR | 0o666, os.makedev(226, 128))
        (root / "sys/devices/gpu").mkdir(parents=True)
        (root / "sys/class/drm/renderD128").mkdir(parents=True)
        (root / "sys/class/drm/renderD128/dev").write_text("226:128\n")
        (root / "sys/class/drm/renderD128/device").symlink_to(root / "sys/devices/gpu")

    def open(self, uid, job):
        self.opened += 1
        client = Client(self.opened, uid)
        (self.root / str(client.number)).mkdir()
        self._show(client)
        command = [*as_user(uid), sys.executable, "-ISc", HOLDER, str(self.root / "node")]
        self.cleanup.callback(subprocess.Popen(command, stdout=self.tell_pid).poll)
        self.cleanup.callback(self._end_all, client)
        self._add_holder(client, job)
        # It opens only once it is in its job, or a slow reading could charge its earlier cgroup.
        os.kill(client.holders[0][0], signal.SIGUSR1)
        os.read(self.pids, 10)
        return client

    def fork(self, client, job):
        os.kill(client.holders[0][0], signal.SIGUSR1)
        self._add_holder(client, job)

    def end(self, client, place):
        handle = os.pidfd_open(client.holders.pop(place)[0])
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        select.select([handle], [], [])
        os.close(handle)

    def use(self, client, time_us):
        client.busy_us += time_us
        self.used[client.uid, client.holders[0][1]] += time_us
        self._show(client)

    def _end_all(self, client):
        while client.holders:
            self.end(client, 0)

    def _add_holder(self, client, job):
        pid = int(os.read(self.pids, 10))
        client.holders.append((pid, job))
        cgroup = self.root / f"cgroup-{pid}"
        cgroup.write_text(f"0::{CGROUPS[job]}\n")
        for source, name in [(cgroup, "cgroup"), (self.root / str(client.number), "fdinfo")]:
            subprocess.run(["mount", "-n", "--bind", source, f"/proc/{pid}/{name}"], check=True)

    def _show(self, client):
        draft = self.root / "draft"
        draft.write_text(
            f"drm-driver:\ttoy\ndrm-client-id:\t{client.number}\n"
            f"drm-engine-gfx:\t{client.busy_us * 1000} ns\n"
        )
        draft.rename(self.root / str(client.number) / str(FD))


class Daemon:
    def __init__(self, machine, name, prefix):
        self.socket = machine.root / name / "socket"
        self.socket.parent.mkdir()
        self.socket.parent.chmod(0o777)
        self.command = [*prefix, "acceld", "--source=drm", f"--sysfs={machine.root}/sys"]
        self.command += ["--no-mount", "--poll=10ms", f"--socket={self.socket}"]
        self.command += [f"--state={self.socket.parent}/state"]
        self.start()
        machine.cleanup.callback(self.kill)

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE)
        assert self.process.stdout is not None
        with self.process.stdout as output:
            assert output.readline().startswith(b"ready")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, *words):
        command = ["accelctl", "--json", f"--socket={self.socket}", *words]
        return json.loads(subprocess.check_output(command))

    def settle(self):
        self.ask("stat", "-o", "-", "--", "true")

    def charged(self):
        self.settle()
        rows = self.ask("report", "--per", "job")["rows"]
        by_job = Counter({(row["uid"], row["job"]): row["time_us"] for row in rows})
        totals = self.ask("stats")
        in_totals = Counter({(j["uid"], j["job"]): j["time_us"] for j in totals["jobs"]})
        assert by_job == in_totals, (by_job, in_totals)
        for row in totals["uids"]:
            assert sum(row["time_us"]) == sum(t for (u, _), t in by_job.items() if u == row["uid"])
        return +by_job  # Without the jobs that only held the device.


def as_in_the_unit():
    lines = re.findall(r"^CapabilityBoundingSet=(.*)", UNIT.read_text(), re.MULTILINE)
    names = " ".join(lines).lower().replace("cap_", "+").split()
    return ["setpriv", "--no-new-privs", "--bounding-set=-all," + ",".join(names)]


def through_kills(machine, kills):
    choose = random.Random(16)
    clients = [machine.open(5001, "slurm:11")]
    machine.use(clients[0], 999_999)
    machine.used.clear()  # It is from before the very first start.
    daemon = Daemon(machine, "service", as_in_the_unit())

    def act(daemon_is_up):
        client, job = choose.choice(clients), choose.choice(list(CGROUPS))
        match choose.choice(["open", "fork", "child ends", "owner ends", "use", "use", "use"]):
            case "open" if len(clients) < 12:
                clients.append(machine.open(choose.choice([5001, 5002]), job))
            case "fork" if len(client.holders) == 1:
                machine.fork(client, job)
            case "child ends" if len(client.holders) == 2:
                machine.end(client, 1)
            case "owner ends" if daemon_is_up and len(clients) > 1:
                daemon.settle()  # Polling misses what is used after the last reading.
                machine.end(client, 0)
                if not client.holders:
                    clients.remove(client)
            case _:
                machine.use(client, choose.randrange(1, 100_000))

    for _ in range(kills):
        for _ in range(choose.randrange(12)):
            act(True)
        daemon.kill()
        for _ in range(choose.randrange(4)):
            act(False)
        daemon.start()
    assert daemon.charged() == machine.used, (daemon.charged(), machine.used)
    assert len(machine.used) >= 4
    assert daemon.ask("status")["devices"][0]["health"]["gap_count"] == 0


def as_an_ordinary_user(machine):
    daemon = Daemon(machine, "user", as_user(5003))
    machine.use(machine.open(5001, "slurm:11"), 900)
    machine.use(machine.open(5003, "slurm:12"), 40)
    assert daemon.charged() == {(5003, "slurm:12"): 40}
    assert "CAP_SYS_PTRACE" in str(daemon.ask("status")["devices"][0]["notes"])


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        os.chmod(folder, 0o755)
        machine = Machine(Path(folder), cleanup)
        through_kills(machine, int(sys.argv[1]))
        as_an_ordinary_user(machine)


if __name__ == "__main__":
    main()
