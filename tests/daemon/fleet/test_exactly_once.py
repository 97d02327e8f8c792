"""The fleet's bill through lost answers, kills, restores and clones."""

import os
import random
import signal
import subprocess
from collections import Counter
from fractions import Fraction

import pytest
from rig import MARCH, ctl_json, output, wait_until

HOUR_US = 3600 * 10**6
DAY_S = 86_400


def sums(bill, key="job", figure="time_us"):
    found = Counter[str]()
    for row in bill["rows"]:
        found[row[key]] += row[figure]
    return +found


def causes(bill):
    return {gap["cause"] for gap in bill["gaps"]} - {"before-history"}


def lose_an_answer(server, host):
    """The server takes a page after the host has died."""
    locker = subprocess.Popen(["psql", "-Xq", server.url()], stdin=subprocess.PIPE, text=True)
    lock = f"PERFORM FROM accelstat.hosts WHERE name = '{host.name}' FOR UPDATE;"
    print(f"BEGIN; DO $$ BEGIN {lock} END $$;", file=locker.stdin, flush=True)
    waits = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    wait_until(lambda: server.sql(waits))
    host.stop(signal.SIGKILL)
    locker.communicate("COMMIT;")


def random_jobs(chance, number):
    """Each GPU has one job at a time. A job is (name, account, GPU, start, seconds, percent)."""
    jobs: list[tuple] = []
    for gpu in (0, 1):
        at = chance.randrange(3600)
        while at < 3 * DAY_S:
            length = min(chance.randrange(60, 40_000), 3 * DAY_S - at)
            name, account = f"slurm:{number * 1000 + len(jobs)}", f"a{chance.randrange(5)}"
            jobs.append((name, account, gpu, at, length, chance.randrange(101)))
            at += length + chance.randrange(5000)
    return jobs


def scenario_of(jobs):
    return "".join(
        f'[[tenant]]\nuid = 2000\njob = "{name}"\naccount = "{account}"\ndevice = {gpu}\n'
        f"start = {start}\nlength = {length}\nbusy = {percent / 100}\n"
        for name, account, gpu, start, length, percent in jobs
    )


def test_twenty_hosts_through_every_failure_bill_their_scenarios_sums(server, host, folder, prices):
    chance = random.Random(int(os.environ.get("ACCEL_FLEET_SEED", 7)))
    hosts, work = [], {}  # By host: its jobs, and since when they are its own.
    for number in range(20):
        jobs = random_jobs(chance, number)
        (folder / f"{number}.toml").write_text(scenario_of(jobs))
        role = chance.choice(["sender", "other"])
        hosts.append(host(f"node{number}", f"--scenario={folder}/{number}.toml", role=role))
        hosts[-1].interval = "1s"
        hosts[-1].start()
        work[hosts[-1]] = (jobs, 0)
    backups = {one: one.backup() for one in hosts}
    dump = server.backup()

    def work_on(one):
        one.do("advance", f"{chance.randrange(1, 30_000)}s")

    def clone(one):
        # In the quarter of an hour that both have begun, only one of the two could count.
        one.do("advance", f"{-one.now() % 900}s")
        twin = host(f"clone{len(hosts)}", one.flags[-1], role=chance.choice(["sender", "other"]))
        work[twin] = (work[one][0], one.now() - MARCH)
        hosts.append(twin.restore(one.backup()).start())
        backups[twin] = twin.backup()

    failures = ["answer", "kill", "stop", "crash", "restore", "clone", "server"] * 3
    chance.shuffle(failures)
    for failure in failures:
        one, *others = chance.sample(hosts, 6)
        for busy in (one, *others):
            work_on(busy)
        backups[others[0]] = others[0].backup()
        if failure == "answer":
            server.await_hosts(one)
            work_on(one)
            lose_an_answer(server, one)
            one.start()
        elif failure in ("kill", "stop"):
            one.stop(signal.SIGKILL if failure == "kill" else signal.SIGTERM)
            one.start()
        elif failure == "crash":
            server.stop(signal.SIGQUIT)
            work_on(one)
            server.start()
        elif failure == "restore":
            server.await_hosts(one)
            one.restore(backups[one]).start()
        elif failure == "clone":
            clone(one)
        else:
            older, dump = dump, server.backup()
            server.restore(older)
    for one in hosts:
        one.do("advance", "3d")
    server.await_hosts(*hosts)

    busy_us, held_us, by_account = Counter[str](), Counter[str](), Counter[str]()
    for one, (jobs, since) in work.items():
        for name, account, _, start, length, percent in jobs:
            held = max(0, start + length - max(start, since)) * 10**6
            held_us[one.name] += held
            busy_us[name] += held * percent // 100
            by_account[account] += held * percent // 100
    days = ["--since", "2026-03-01", "--until", "2026-03-04"]
    assert sums(server.ask("report", "--per", "job", *days)) == +busy_us
    assert sums(server.ask("report", "--per", "host", *days), "host", "held_us") == +held_us
    # A zone that is not UTC's reads the quarters, and not the daily sums.
    hours = server.ask("report", "--per", "account", "--by", "day", "--tz", "+05:45")
    assert sums(hours, "account") == by_account
    bill = server.ask("report", "--per", "account", "--prices", prices, *days)
    cents = Fraction(241 * held_us.total() + 37 * busy_us.total(), HOUR_US)
    assert Fraction(bill["total_cost"]) * 100 == int(cents + Fraction(1, 2))
    assert (causes(bill), bill["late_hosts"]) == (set(), [])


@pytest.mark.parametrize(
    "meanwhile, afterwards",
    [("same", ["a"]), ("same", ["b"]), ("same", ["a", "b"]), ("renamed", ["a"]), ("new", ["a"])],
)
def test_a_real_counter_is_not_charged_again_after_a_restore(
    server, host, folder, meanwhile, afterwards
):
    usage = folder / "sys/devices/platform/1a000000.rio/tpu_usage"
    usage.parent.mkdir(parents=True)

    def use(time_us):
        usage.with_name("new").write_text(f"uid: 100\n1001: {time_us}\n")
        usage.with_name("new").rename(usage)

    def phone(name):
        return host(name, source=["--source=edgetpu", f"--sysfs={folder}/sys", "--poll=10ms"])

    use(0)
    one = phone("a").start()
    server.await_hosts(one)
    backup = one.backup()
    if meanwhile != "same":
        one.stop()
        one = phone("b").restore(backup).start() if meanwhile == "renamed" else phone("a").start()
    use(500)
    wait_until(lambda: sums(server.ask("report"), "uid") == {1001: 500})
    one.stop()
    use(700)
    back = phone("a").restore(backup)
    for name in afterwards:
        back.name = name
        back.start()
        assert sums(back.ask("report"), "uid") == {1001: 700}
        server.await_hosts(back)
        back.stop()
        bill = server.ask("report")
        assert sums(bill, "uid") == {1001: 500}
        assert "restored" in causes(bill)
    both = ctl_json("report", "--state", one.state, "--state", back.state)
    time_us = sums(both, "uid")[1001]
    assert time_us == 700 or (time_us < 700 and "restored" in causes(both))


def test_a_new_name_under_a_new_role_waits_until_the_old_one_is_retired(server, host):
    one = host("old").start()
    one.do("use", "--job", "slurm:1")
    one.stop()
    one.url = None
    one.start().do("advance", "2h")
    one.stop()
    one.name, one.url = "new", server.url("other")
    one.start().do("advance", "1h")
    wait_until(lambda: "has not sent all of it" in one.do("status"))
    ctl_json("fleet", "retire", server.url(), "old")
    server.await_hosts(one)
    assert sums(server.ask("report", "--per", "job")) == {"slurm:1": 3 * HOUR_US}


def test_a_state_whose_id_is_damaged_sends_a_gap_and_not_its_past(server, host):
    one = host("node").start()
    one.do("use", "--job", "slurm:1")
    one.do("advance", "2h")
    one.stop()
    output("sqlite3", one.state / "state.db", "UPDATE hosts SET uuid = 'x' || uuid")
    one.start().do("advance", "1h")
    one.stop()
    bill = server.ask("report", "--per", "job")
    assert (sums(bill), causes(bill)) == ({"slurm:1": 3 * HOUR_US}, {"damaged"})


def test_a_twin_with_the_same_name_gets_an_id_of_its_own_and_a_gap(server, host):
    first = host("localhost").start()
    first.do("use", "--job", "slurm:1", "--duration", "1h")
    first.do("advance", "70m")
    server.await_hosts(first)
    second = host("localhost").restore(first.backup()).start()
    wait_until(lambda: len(server.status()) == 2)
    for number, one in ((2, first), (3, second)):
        one.do("use", "--job", f"slurm:{number}", "--start", "5m", "--duration", "1h")
        one.do("advance", "2h")
        one.stop()
    bill = server.ask("report", "--per", "job")
    assert sums(bill) == {f"slurm:{number}": HOUR_US for number in (1, 2, 3)}
    assert {(gap["start"], gap["end"]) for gap in bill["gaps"]} == {
        ("2026-03-01T01:10:00Z", "2026-03-01T01:15:00Z")
    }


def test_a_renamed_host_loses_nothing_and_its_old_name_is_not_late(server, host):
    one = host("old").start()
    one.do("use", "--job", "slurm:1")
    one.do("advance", "70m")
    one.stop(signal.SIGKILL)
    one.name = "new"
    one.start().do("advance", "110m")
    server.await_hosts(one)
    bill = server.ask("report", "--per", "host", "--until", "2026-03-01T03:00")
    expected = {"old": 75 * HOUR_US // 60, "new": 105 * HOUR_US // 60}
    assert sums(bill, "host") == sums(one.ask("report", "--per", "host"), "host") == expected
    assert (causes(bill), bill["late_hosts"]) == (set(), [])


def test_history_waits_for_a_server_that_is_away_and_a_stop_sends_it(server, host):
    one = host("node")
    url, one.url = one.url, None
    one.start().do("use", "--job", "slurm:1", "--busy", "0.5")
    one.do("advance", "10d")
    one.stop()
    server.stop()
    one.url = url
    one.start().do("advance", "30d")
    wait_until(lambda: "usage waits for the fleet" in one.do("status"))
    server.start()
    server.await_hosts(one)
    assert "usage waits" not in one.do("status")
    one.stop()
    one.url = None
    one.start(f"--fleet={url}").do("advance", "1d")
    one.stop()
    assert sums(server.ask("report", "--per", "job")) == {"slurm:1": 41 * 12 * HOUR_US}


def test_a_server_that_hangs_holds_up_neither_the_daemon_nor_its_stop(server, host):
    server.process.send_signal(signal.SIGSTOP)
    try:
        one = host("node").start()
        one.do("use", "--duration", "1h")
        one.do("advance", "1h")
        assert one.ask("report")["rows"][0]["time_us"] == HOUR_US
        one.stop()
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert "waits in the state" in one.log.read_text()


def test_a_dropped_month_stays_in_the_bill_and_is_not_added_again(server, host):
    one = host("node").start()
    one.do("use", "--job", "slurm:1")
    backup = one.backup()
    one.do("advance", "33d")
    server.await_hosts(one)
    server.sql("DROP TABLE accelstat.usage_2026_03")
    one.restore(backup).start().do("advance", "34d")
    server.await_hosts(one)
    for options in ([], ["--by", "day", "--tz", "Asia/Tokyo"]):
        assert sums(server.ask("report", "--per", "job", *options)) == {
            "slurm:1": 34 * 24 * HOUR_US
        }
