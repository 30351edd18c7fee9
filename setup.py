"""pyproject.toml describes the package. This only writes its stub first, from which editors show every option."""

import runpy

from setuptools import setup

runpy.run_path("tools/write_stub.py", run_name="__main__")
setup()
