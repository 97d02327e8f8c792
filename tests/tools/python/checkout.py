"""What the tests take from the repository."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = ROOT / "tools/python"
DUMP = ROOT / "tests/data/usage/janeiro-v1-odd.bin"


def examples(page):
    """The Python blocks of a page of the manual."""
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
