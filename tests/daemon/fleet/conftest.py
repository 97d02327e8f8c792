import itertools
import shutil
import tempfile
from pathlib import Path

import pytest
from rig import BIN, Host, Server, output

numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory(prefix="accel-pg-") as folder:
        server = Server(folder)
        output(BIN / "accelctl", "fleet", "init", server.url())
        server.sql("CREATE ROLE reader LOGIN IN ROLE accelstat_reader")
        for role in ("sender", "other"):
            server.sql(f"CREATE ROLE {role} LOGIN IN ROLE accelstat_host")
        yield server
        server.stop()


@pytest.fixture
def server(postgres):
    """With a new database."""
    name = f"fleet{next(numbers)}"
    postgres.sql(f"CREATE DATABASE {name} TEMPLATE postgres", database="template1")
    postgres.database = name
    return postgres


@pytest.fixture
def folder():
    """Short enough for a socket's path."""
    path = Path(tempfile.mkdtemp(prefix="accel-fleet-"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def host(server, folder):
    """Makes hosts that send to the server, and stops them."""
    made: list[Host] = []

    def make(name, *flags, role="sender", source=None):
        made.append(Host(folder / str(len(made)), name, server.url(role), flags, source))
        return made[-1]

    yield make
    for one in made:
        one.stop()


@pytest.fixture
def prices(folder):
    path = folder / "prices.toml"
    path.write_text('currency = "EUR"\n[[price]]\nheld_hour = 2.41\nbusy_hour = 0.37\n')
    return path
