"""Install the browser, Graphviz, fonts and PostgreSQL that some tests use, where they are missing.

usage: python3 ci/run.py system-packages

It needs root on Debian. Elsewhere, or with a network that is absent or stalls, it still succeeds, and the
tests that need them are skipped.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from postgres import find_programs

# Each package, and a path that it brings.
PACKAGES = {
    "chromium": "/usr/bin/chromium",
    "graphviz": "/usr/bin/dot",
    "fonts-noto-cjk": "/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc",
    "fonts-noto-color-emoji": "/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf",
    "fonts-symbola": "/usr/share/fonts/truetype/ancient-scripts/Symbola_hint.ttf",
}
UPDATE_SECONDS, DOWNLOAD_SECONDS, UNPACK_SECONDS = 30, 150, 300


def list_missing() -> list[str]:
    missing = [package for package, path in PACKAGES.items() if not Path(path).exists()]
    return missing if find_programs() else [*missing, "postgresql"]


def run_apt(seconds: float, *arguments: str) -> bool:
    """Whether it worked in time. `timeout` also ends apt's children, which would hold the output open."""
    command = ["timeout", "--kill-after=5", str(seconds), "apt-get", "-qq", *arguments]
    variables = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    return not subprocess.run(command, stdin=subprocess.DEVNULL, env=variables).returncode


def main() -> None:
    if list_missing() and shutil.which("apt-get") and os.geteuid() == 0:
        install = "install", "--no-install-recommends", *list_missing()
        run_apt(UPDATE_SECONDS, "update")
        # Apart, so that a slow network is cut off before anything is half installed.
        if run_apt(DOWNLOAD_SECONDS, *install, "--download-only"):
            run_apt(UNPACK_SECONDS, *install, "--no-download")
    if missing := list_missing():
        print(f"Not installed, so some tests may be skipped: {', '.join(missing)}.", file=sys.stderr)


if __name__ == "__main__":
    main()
