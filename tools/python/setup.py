"""Adds the messages' types, which are not committed, to each build. pyproject.toml has the rest."""

import runpy

from setuptools import setup

runpy.run_path("make_stub.py", run_name="__main__")
setup()
