"""Each way to install the package, with no network."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest
from checkout import PACKAGE, ROOT, examples

OFFLINE = ["--no-build-isolation", "--no-index", "--no-cache-dir", "--disable-pip-version-check"]
# What `pip wheel` does, without the second that pip takes to start.
BUILD_WHEEL = "import sys, setuptools.build_meta as build; build.build_wheel(sys.argv[1])"

# A container's /dev, no checkout, and nobody's uid. The mounts end with the namespace.
AS_A_STRANGER = """
mount -t tmpfs -o mode=755 none /dev
mknod -m 666 /dev/null c 1 3
mount -t tmpfs none "$1"
shift
exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
"""


@pytest.fixture
def home():
    """Unlike tmp_path, any user can enter it."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
    os.umask(umask)


def output(*command, cwd=None):
    """With none of our environment, so only what is installed can be imported."""
    environment = {"PATH": "/usr/sbin:/usr/bin"}
    done = subprocess.run(command, cwd=cwd, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(home, source):
    venv.create(home / "venv", system_site_packages=True, symlinks=True)
    python = home / "venv/bin/python"
    output(python, "-m", "pip", "install", *OFFLINE, source)
    return python


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_the_guides_tests_pass_from_a_wheel_for_nobody_without_fuse_on_two_workers(home):
    source = shutil.copytree(PACKAGE, home / "source", ignore=shutil.ignore_patterns("build"))
    output(sys.executable, "-c", BUILD_WHEEL, home, cwd=source)
    shutil.rmtree(source)
    python = install(home, *home.glob("accelstat-*-py3-none-any.whl"))
    for program in ("acceld", "accelctl", "accel-fwsim"):
        shutil.copy(Path(os.environ["ACCEL_BIN"], program), home)
    (home / "test_guide.py").write_text(examples("guide/virtual-device.md")[0])

    stranger = ["unshare", "--mount", "sh", "-ec", AS_A_STRANGER, "sh", ROOT]
    tests = [python, "-m", "pytest", "-v", "-n2", "--strict-markers", "-p", "no:cacheprovider"]
    report = output(*stranger, "env", f"ACCEL_BIN={home}", *tests, cwd=home)
    assert "2 passed" in report
    assert "[gw1]" in report


def test_the_wheel_with_the_programs_needs_nothing_else(home):
    wheel = output("env", f"ACCEL_BIN={os.environ['ACCEL_BIN']}", ROOT / "tools/make-wheel", home)
    venv.create(home / "venv", symlinks=True)
    python = home / "venv/bin/python"
    output(sys.executable, "-m", "pip", "--python", python, "install", *OFFLINE, wheel.strip())
    script = examples("guide/virtual-gpu.md")[0] + "test_my_exporter()"
    path = f"PATH={Path(__file__).parent}"
    assert output("env", path, python, "-c", script) == "25%, 1 process, 30 GiB\n"
    assert output(home / "venv/bin/accelctl", "--version").startswith("accelctl")
    libraries = output("ldd", *home.glob("venv/lib/*/*/accelstat/_bundle/bin/*")).splitlines()
    foreign = {line.split()[0] for line in libraries if "=>" in line and "_bundle" not in line}
    assert foreign <= {"libc.so.6", "libm.so.6", "libresolv.so.2"}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_it_installs_from_a_git_url(home):
    head = output("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    python = install(home, f"git+{ROOT.as_uri()}@{head}#subdirectory=tools/python")
    installed = Path(output(python, "-c", "import accelstat; print(accelstat.__file__)").strip())
    assert home in installed.parents
    stub = installed.with_name("messages.pyi").read_text()
    assert "class Request(Message):\n    id: int\n" in stub


def test_the_deb_has_the_package_its_types_and_its_entry_point(home):
    output(ROOT / "tools/packaging/deb/make-python-deb", home)
    version = output(Path(os.environ["ACCEL_BIN"], "acceld"), "--version").split()[1]
    deb = home / f"python3-accelstat_{version}_all.deb"
    assert "python3-protobuf" in output("dpkg-deb", "--field", deb, "Depends")

    output("dpkg-deb", "--extract", deb, home / "root")
    site = home / "root/usr/lib/python3/dist-packages"
    sources = {file.name for file in (PACKAGE / "accelstat").iterdir() if file.is_file()}
    sources.add("messages.pyi")  # The build makes it.
    assert {"py.typed", "messages.pyi"} < set(os.listdir(site / "accelstat")) == sources
    metadata = site / f"accelstat-{version}.dist-info"
    entry_points = (metadata / "entry_points.txt").read_text()
    assert entry_points.strip() == "[pytest11]\naccelstat = accelstat.pytest_plugin"
    assert (metadata / "METADATA").read_text().count("Requires-Dist") == 1
