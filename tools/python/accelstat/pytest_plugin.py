"""The `accel` fixture. pytest finds this module by the package's entry point."""

import sys
from collections.abc import Iterator
from typing import Any

import pytest

from .virtual_device import VirtualDevice


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "accel(**options): the options of the VirtualDevice that `accel` gives"
    )


@pytest.fixture
def accel(request: pytest.FixtureRequest) -> Iterator[VirtualDevice]:
    """A private simulated device: idle, and with its time held."""
    options: dict[str, Any] = {}
    for marker in request.node.iter_markers("accel"):
        if marker.args:
            raise TypeError("the accel marker takes keywords, such as accel(chip='rio')")
        options = marker.kwargs | options  # The nearest marker comes first, and wins.
    with VirtualDevice(**options) as device:
        yield device
        sys.stderr.write(device.log)  # pytest shows it if the test failed.
