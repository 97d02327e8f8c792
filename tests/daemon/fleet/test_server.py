"""The server's roles, secrets, versions and views."""

import json
import re
from pathlib import Path

import pytest
from rig import BIN, ROOT, ctl, run, wait_until

HOUR_US = 3600 * 10**6


@pytest.fixture
def node(server, host):
    one = host("node").start()
    one.do("use", "--uid", "1001", "--job", "slurm:7", "--busy", "0.5")
    one.do("label", "slurm:7", "account=physics", 'name=it\'s; DROP TABLE "x" \\ é')
    one.do("advance", "2h")
    server.await_hosts(one)
    return one


def test_a_host_adds_only_its_own_rows_and_a_reader_only_reads(server, node):
    node.stop()
    listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'accelstat'"
    tables = server.sql(listing).split()
    assert {"usage", "usage_2026_03", "days", "daily"} <= set(tables)
    checks = ",".join(
        f"has_table_privilege('{role}', 'accelstat.{table}', '{rights}')"
        for role, rights in (
            ("sender", "SELECT,INSERT,UPDATE,DELETE,TRUNCATE"),
            ("reader", "INSERT,UPDATE,DELETE,TRUNCATE"),
        )
        for table in tables
    )
    assert set(server.sql(f"SELECT {checks}").split("|")) == {"f"}
    assert "needs the role" in ctl("report", "--fleet", server.url("sender")).stderr

    uuid, head = server.sql("SELECT uuid, head FROM accelstat.hosts").split("|")
    page = dict(uuid=uuid, previous=int(head), token=1, payers=[[0]], jobs=[[0, ""]])
    page["devices"] = [{"slot": 0, "name": "accel0"}]
    row = '{"(1772323200,0,1,1,N,N,N,0,0,0,0,1772323200,1772323201,900,1,t,f,)"}'

    def send(role, amount):
        parts = row.replace("N", str(amount))
        return server.try_sql(f"SELECT accelstat.send('{json.dumps(page)}', '{parts}')", role)

    assert "permission denied" in send("reader", 10**15).stderr
    assert send("other", 10**15).stdout.strip() == ""
    assert send("sender", 0).stdout.strip() != ""
    assert server.ask("report")["rows"][0]["time_us"] == HOUR_US


def test_a_state_under_another_role_says_so(server, node):
    node.stop()
    node.url = server.url("other")
    node.start()
    wait_until(lambda: "a host with another role" in node.do("status"))


def test_no_secret_shows(server, host, folder, monkeypatch):
    for url in (
        "postgresql://me:s3cret@db/x",
        "postgresql://me:s3cret/x@db/x",
        "postgres://db/x?password=s3cret",
        "host=db sslpassword=s3cret",
        "host=db password='s3cret",
        "postgresql://db/x?password=s3cret%zz",
    ):
        for done in (
            run(BIN / "acceld", "--fleet", url),
            ctl("report", "--fleet", url),
            ctl("fleet", "init", url),
        ):
            assert done.returncode == 2
            assert "s3cret" not in done.stdout + done.stderr

    server.sql("CREATE ROLE guarded LOGIN PASSWORD 's3cret' IN ROLE accelstat_host")
    services = folder / "services"
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    entry = f"[fleet]\nhost={server.folder}\ndbname={server.database}\nuser=guarded\npassword="
    services.write_text(entry + "s3cret-old\n")
    one = host("node")
    one.url = "service=fleet"
    one.start()
    wait_until(lambda: "password authentication failed" in one.do("status"))
    seen = one.do("status") + one.do("status", "--json")
    services.write_text(entry + "s3cret\n")
    server.await_hosts(one)
    assert (
        "s3cret"
        not in seen + one.log.read_text() + Path(f"/proc/{one.process.pid}/cmdline").read_text()
    )


def test_init_can_be_run_again_and_other_versions_are_refused(server, node):
    assert "already has version 1" in ctl("fleet", "init", server.url()).stdout
    assert server.ask("job", "7")["name"] == 'it\'s; DROP TABLE "x" \\ é'
    server.sql("UPDATE accelstat.version SET version = 99")
    for words in (["fleet", "init"], ["fleet", "status"], ["report", "--fleet"]):
        assert "use a newer accelstat" in ctl(*words, server.url()).stderr
    assert (
        "run 'accelctl fleet init' first"
        in ctl("report", "--fleet", server.url(database="template1")).stderr
    )


def test_the_sample_of_version_1_is_read(server):
    server.sql("DROP SCHEMA accelstat CASCADE")
    first = (ROOT / "daemon/fleet/migrations/001.sql").read_text()
    server.sql(f"BEGIN; {first} {(ROOT / 'tests/data/fleet/version-1.sql').read_text()} COMMIT;")
    assert ctl("fleet", "init", server.url()).returncode == 0
    for options in ([], ["--by", "hour"]):
        [row] = server.ask("report", "--per", "account,device", *options)["rows"]
        assert (row["account"], row["device"], row["time_us"]) == (
            "physics",
            "sample/0000:03:00.0",
            640,
        )


def test_the_manuals_queries_agree_with_the_bill(server, node):
    page = (ROOT / "docs/reference/fleet-schema.md").read_text()
    monthly, series = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)[:2]
    assert server.sql(monthly, "reader") == "physics|2.0|1.0"
    series = series.replace("$__timeFilter(start)", "true")
    assert [line.split("|")[1:] for line in server.sql(series, "reader").splitlines()] == [
        ["node", "0.50"]
    ] * 8


def test_status_fails_for_a_silent_host_until_it_is_retired(server, node):
    node.stop()
    url = server.url()
    assert "2026-03-01T02:00:00Z" in ctl("fleet", "status", url).stdout
    server.sql("UPDATE accelstat.hosts SET heard_unix_us = heard_unix_us - 3600e6")
    assert ctl("fleet", "status", url).returncode == 1
    assert ctl("fleet", "retire", url, "node").returncode == 0
    assert ctl("fleet", "status", url).returncode == 0
    assert server.ask("report")["late_hosts"] == []
