"""ci/system_packages.py, with a stand-in for apt-get."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "ci" / "system_packages.py"
RUN = """
import os, system_packages as tools
os.geteuid = lambda: 0
tools.PACKAGES = {"browser": "no/such/file"}
tools.UPDATE_SECONDS = tools.DOWNLOAD_SECONDS = tools.UNPACK_SECONDS = 0.3
tools.main()
"""


@pytest.mark.skipif(not (SCRIPT.exists() and shutil.which("timeout")), reason="needs ci/ and coreutils")
@pytest.mark.parametrize("behaviour", ["exit 100", "sleep 600 & wait"])
def test_an_apt_that_fails_or_stalls_stops_nothing(behaviour, tmp_path):
    (apt := tmp_path / "apt-get").write_text(f'#!/bin/sh\necho "$@"\n{behaviour}\n')
    apt.chmod(0o755)
    variables = {**os.environ, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-B", "-c", RUN]
    done = subprocess.run(
        command, cwd=SCRIPT.parent, env=variables, capture_output=True, text=True, check=True, timeout=60
    )
    assert "--no-download" not in done.stdout
    assert "may be skipped: browser" in done.stderr
