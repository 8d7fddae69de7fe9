"""Install the browser, Graphviz and fonts that the tests of pictures use, where they are missing.

usage: python3 ci/picture_tools.py

It needs root on Debian. Elsewhere, or without a network, the tests that need them are skipped.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

# Each package, and a path that it brings.
PACKAGES = {
    "chromium": "/usr/bin/chromium",
    "graphviz": "/usr/bin/dot",
    "fonts-noto-cjk": "/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc",
    "fonts-noto-color-emoji": "/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf",
    "fonts-symbola": "/usr/share/fonts/truetype/ancient-scripts/Symbola_hint.ttf",
}


def list_missing() -> list[str]:
    return [package for package, path in PACKAGES.items() if not Path(path).exists()]


def main() -> None:
    if list_missing() and shutil.which("apt-get") and os.geteuid() == 0:
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"])
        subprocess.run([*apt, "install", "--no-install-recommends", *list_missing()])
    if missing := list_missing():
        print(f"Not installed, so some picture tests may be skipped: {', '.join(missing)}.", file=sys.stderr)


if __name__ == "__main__":
    main()
