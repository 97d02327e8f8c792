"""A PostgreSQL of the test's own, and hosts that send to it."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import accelstat

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ["ACCEL_BIN"])
MARCH = 1_772_323_200  # 2026-03-01T00:00Z


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def run(*words, **options):
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)


def output(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ctl(*words):
    return run(BIN / "accelctl", *words)


def ctl_json(*words):
    return json.loads(output(BIN / "accelctl", *words, "--json"))


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.database = "postgres"
        self.start()

    def start(self):
        with open(f"{self.folder}/log", "a") as log:
            self.process = subprocess.Popen(
                [ROOT / "tests/support/postgres", self.folder, "-c", "fsync=off"], stderr=log
            )
        wait_until(lambda: run("pg_isready", "-h", self.folder).returncode == 0)

    def stop(self, how=signal.SIGINT):
        """SIGQUIT stops it as a crash does."""
        self.process.send_signal(how)
        self.process.wait()

    def url(self, role="postgres", database=None):
        return f"postgresql://{role}@/{database or self.database}?host={self.folder}"

    def try_sql(self, text, role="postgres", database=None):
        return run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.url(role, database), input=text)

    def sql(self, text, role="postgres", database=None):
        done = self.try_sql(text, role, database)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def backup(self):
        return output("pg_dump", self.url())

    def restore(self, dump):
        """Beside the database, and then in its place, as the guide says."""
        self.sql("CREATE DATABASE restored", database="postgres")
        self.sql(dump, database="restored")
        self.sql(
            f"DROP DATABASE {self.database} WITH (FORCE);"
            f"ALTER DATABASE restored RENAME TO {self.database}",
            database="postgres",
        )

    def ask(self, *words):
        return ctl_json(*words, "--fleet", self.url("reader"))

    def status(self):
        return json.loads(ctl("fleet", "status", self.url("reader"), "--json").stdout)["hosts"]

    def await_hosts(self, *hosts):
        """Until each has sent all that it had when this was called."""
        # The first sending that is heard of may have begun earlier.
        for _ in range(2):
            since = self.sql("SELECT now()")
            query = f"SELECT host FROM accelstat.host_status WHERE heard_at > '{since}'"
            wait_until(lambda q=query: {host.name for host in hosts} <= set(self.sql(q).split()))
        due = {host.name: host.now() for host in hosts if host.held}

        def complete():
            until = {row["host"]: row["complete_until_unix_s"] or 0 for row in self.status()}
            return all(until[name] >= now for name, now in due.items())

        wait_until(complete)


class Host:
    """By default it has two virtual GPUs, whose time is held."""

    def __init__(self, folder, name, url=None, flags=(), source=None):
        self.folder, self.name, self.url = folder, name, url
        self.held = source is None
        self.interval = "100ms"
        gpus = ["--gpu=t4", "--devices=2", "--speed=0", "--clock=2026-03-01"]
        self.flags = [*(source or gpus), *flags]
        self.state, self.socket, self.log = folder / "state", folder / "socket", folder / "log"
        folder.mkdir(exist_ok=True)
        self.process = None

    def start(self, *more):
        fleet = [f"--fleet={self.url}", f"--fleet-interval={self.interval}"] if self.url else []
        words = ["--no-mount", "--lifeline=0", f"--socket={self.socket}", f"--state={self.state}"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [BIN / "acceld", *words, f"--host={self.name}", *fleet, *self.flags, *more],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert self.process.stdout
        assert self.process.stdout.readline().startswith(b"ready"), self.log.read_text()
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process is not None and self.process.returncode is None:
            self.process.send_signal(how)
            self.process.communicate()
            assert self.process.returncode == (0 if how == signal.SIGTERM else -how)

    def do(self, *words):
        return output(BIN / "accelctl", "--socket", self.socket, *words)

    def ask(self, *words):
        return ctl_json("--socket", self.socket, *words)

    def now(self):
        with accelstat.connect(self.socket) as connection:
            return connection.devices().clock_unix_s

    def backup(self):
        with accelstat.connect(self.socket) as connection:
            return connection.backup()

    def restore(self, backup):
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.state, ignore_errors=True)
        self.state.mkdir()
        (self.state / "state.db").write_bytes(backup)
        return self
