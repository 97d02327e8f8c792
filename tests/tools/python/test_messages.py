import subprocess
import sys

from checkout import PACKAGE


def test_the_packages_messages_are_those_of_accel_proto(tmp_path):
    subprocess.run([sys.executable, PACKAGE / "make_messages.py", tmp_path], check=True)
    name = "messages.py"
    is_current = (tmp_path / name).read_text() == (PACKAGE / "accelstat" / name).read_text()
    assert is_current, f"{name} is out of date; run tools/python/make_messages.py"
