"""Bills of many hosts, from a server and from backups."""

import sqlite3

import pytest
from rig import ROOT, ctl, ctl_json

HOUR_US = 3600 * 10**6


def without_host(value):
    """What a bill of many hosts adds to that of one."""
    if isinstance(value, dict):
        return {key: without_host(item) for key, item in value.items() if key != "late_hosts"}
    if isinstance(value, list):
        return [without_host(item) for item in value]
    return value.removeprefix("lab/") if isinstance(value, str) else value


def test_every_option_gives_what_it_gives_on_the_host(server, host, folder):
    source = ["--gpu=h100", "--devices=4", "--speed=0", "--clock=2026-03-01"]
    lab = host("lab", "--scenario=lab-month", source=source).start()
    lab.do("use", "--uid", "0", "--busy", "0.3", "--start", "12d13h7m", "--duration", "11m")
    lab.do("advance", "13d")
    server.await_hosts(lab)
    lab.do("label", "slurm:2003", "account=moved", "owner=1003", "id=2000_3")
    lab.do("label", "slurm:2004", "id=2000_4")
    lab.do("advance", "17m")
    server.await_hosts(lab)
    for copy in ("a.db", "b.db"):
        lab.do("backup", folder / copy)
    prices = folder / "dated.toml"
    prices.write_text(
        'currency = "EUR"\n[[price]]\ndevice = "accel1"\nkwh = 0.3\n'
        "[[price]]\nsince = 2026-03-13T13:15:00Z\nbusy_hour = 3\n[[price]]\nheld_hour = 2.41\n"
    )
    until, recent = "--until 2026-03-14T00:17", "--since 2026-03-13T13:09"
    for command in (
        "report",
        "report --per job --idle",
        f"report --per account,host --prices {prices}",
        f"report --per payer,device --by day --tz America/St_Johns --prices {prices}",
        "report --per group,namespace --by month --since 2026-03-03T10:07",
        f"report --by minute {recent}",
        "report --by minute --since 2026-03-12T23:20 --job slurm:4211",
        "report --by hour --since 2026-03-12 --uid 1003 --tz +05:45",
        "report --per job --device 2 --job 2000",
        "report --device simulated --job infer",
        f"jobs --limit 500 --prices {prices}",
        "jobs --idle --uid 1004",
        f"job 4211 --prices {prices}",
        "job slurm:2000_3",
        "job 100",
    ):
        words = f"{command} {until}".split()
        own = without_host(lab.ask(*words))
        assert without_host(server.ask(*words)) == own, command
        # A backup does not say who holds a device now, and its daemon may have gone on.
        copies = without_host(ctl_json(*words, "--state", folder))
        alone = without_host(ctl_json(*words, "--state", folder / "a.db"))
        assert copies == alone, command
    assert server.ask("jobs", "--now", *until.split())["jobs"]


@pytest.fixture(params=["server", "backups"])
def many(request, server, folder):
    """Gives the options that lead a command to the usage of these hosts."""

    def options(*hosts):
        if request.param == "server":
            server.await_hosts(*hosts)
            return ["--fleet", server.url("reader")]
        for one in hosts:
            one.do("backup", folder / f"{one.name}.db")
        return [word for one in hosts for word in ("--state", folder / f"{one.name}.db")]

    return options


def test_a_job_on_two_hosts_is_one_and_the_same_id_in_two_clusters_is_two(host, many):
    hosts = [host("a1", "--cluster=a"), host("a2"), host("b1", "--cluster=b")]
    for one in hosts:
        one.start().do("use", "--uid", "1001", "--job", "slurm:7", "--duration", "1h")
        one.do("advance", "2h")
    hosts[1].do("label", "slurm:7", "cluster=a")
    where = many(*hosts)
    rows = ctl_json("report", "--per", "job", *where)["rows"]
    assert [(row["job"], row["time_us"]) for row in rows] == [
        ("slurm:7@a", 2 * HOUR_US),
        ("slurm:7@b", HOUR_US),
    ]
    job = ctl_json("job", "7@a", *where)
    assert [device["device"] for device in job["devices"]] == ["a1/accel0", "a2/accel0"]
    assert "is a job in several clusters" in ctl("job", "slurm:7", *where).stderr
    assert "no job matches" in ctl("job", "slurm:70", *where).stderr


def test_users_are_matched_by_name(host, many, folder):
    hosts = []
    for name, users in (("a", {1001: "ada"}), ("b", {1002: "ada", 1001: "bo"})):
        passwd = folder / f"{name}.passwd"
        passwd.write_text("".join(f"{user}:x:{uid}:0::/:/bin/sh\n" for uid, user in users.items()))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", "libnss_wrapper.so")
            patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
            patch.setenv("NSS_WRAPPER_DISABLE_DEEPBIND", "1")
            patch.setenv("NSS_WRAPPER_PASSWD", str(passwd))
            patch.setenv("NSS_WRAPPER_GROUP", "/etc/group")
            hosts.append(host(name).start())
        for uid in users:
            hosts[-1].do("use", "--uid", uid, "--busy", "0.5")
        hosts[-1].do("advance", "2h")
    where = many(*hosts)
    rows = ctl_json("report", *where)["rows"]
    assert [(row["user"], row["time_us"]) for row in rows] == [
        ("ada", 2 * HOUR_US),
        ("bo", HOUR_US),
    ]
    assert [row["user"] for row in ctl_json("report", "--uid", "bo", *where)["rows"]] == ["bo"]
    assert "no host has usage of a user 'cy'" in ctl("report", "--uid", "cy", *where).stderr


def test_a_bill_names_the_hosts_that_are_behind(host, many, folder, prices):
    hosts = [host("ahead").start(), host("<behind>").start()]
    for one, time in zip(hosts, ("2d", "23h"), strict=True):
        one.do("use")
        one.do("advance", time)
    where = [*many(*hosts), "--until", "2026-03-02"]
    assert [late["name"] for late in ctl_json("report", *where)["late_hosts"]] == ["<behind>"]
    page = ctl("report", *where, "--prices", prices, "--html", folder / "page.html")
    assert "the host <behind> has reported only until 2026-03-01T23:00:00Z" in page.stderr
    assert "host &lt;behind&gt; has reported only" in (folder / "page.html").read_text()


def test_backups_of_a_host_and_its_clone_count_their_shared_past_once(host, folder):
    first = host("first").start()
    first.do("use", "--job", "slurm:1")
    first.do("advance", "1h")
    first.do("backup", folder / "early.db")
    clone = host("clone").restore(first.backup()).start()
    for one in (first, clone):
        one.do("advance", "2h")
        one.do("backup", folder / f"{one.name}.db")
    states = [word for path in folder.glob("*.db") for word in ("--state", path)]
    bill = ctl_json("report", "--per", "host", *states)
    assert [(row["host"], row["time_us"]) for row in bill["rows"]] == [
        ("clone", 2 * HOUR_US),
        ("first", 3 * HOUR_US),
    ]
    assert "cloned" not in {gap["cause"] for gap in bill["gaps"]}


def test_two_copies_that_differ_leave_a_gap(host, folder):
    first = host("node").start()
    second = host("node").restore(first.backup())
    second.url = None
    for number, one in enumerate((first, second.start())):
        one.do("use", "--uid", 1001 + number, "--start", "1h")
        one.do("advance", f"{2 + number}h")
        one.do("backup", folder / f"{number}.db")
    bill = ctl_json("report", "--state", folder / "0.db", "--state", folder / "1.db")
    assert bill["rows"][0]["time_us"] == 2 * HOUR_US
    cloned = {(gap["start"], gap["end"]) for gap in bill["gaps"] if gap["cause"] == "cloned"}
    assert cloned == {("2026-03-01T01:00:00Z", "2026-03-01T02:00:00Z")}


def test_simulated_usage_enters_no_bill_of_real_devices(host, many, folder):
    usage = folder / "sys/devices/platform/1a000000.rio/tpu_usage"
    usage.parent.mkdir(parents=True)
    usage.write_text("uid: 100\n")
    hosts = [host("real", source=["--source=edgetpu", f"--sysfs={folder}/sys"]), host("virtual")]
    for one in hosts:
        one.start()
    hosts[1].do("use")
    hosts[1].do("advance", "1h")
    where = many(*hosts)
    assert ctl_json("report", *where)["rows"] == []
    assert ctl_json("report", *where, "--device", "0")["rows"] == []
    assert ctl_json("report", *where, "--device", "simulated")["rows"][0]["time_us"] == HOUR_US


def test_a_state_of_the_last_release_joins_once_a_daemon_has_named_it(server, host, folder):
    old = ROOT / "tests/compat/bc9ea2c/real-backup.db"
    assert "names no host" in ctl("report", "--state", old, "--state", old).stderr
    one = (
        host("old", source=["--source=drm", f"--sysfs={folder}"]).restore(old.read_bytes()).start()
    )
    server.await_hosts(one)
    one.stop()
    with sqlite3.connect(one.state / "state.db") as state:
        assert state.execute("SELECT name FROM hosts").fetchall() == [("old",)]
    times = [
        [(row["uid"], row["job"], row["time_us"], row["energy_uj"]) for row in bill["rows"]]
        for bill in (
            server.ask("report", "--per", "job"),
            ctl_json("report", "--per", "job", "--state", old),
        )
    ]
    assert times[0] == times[1] != []
