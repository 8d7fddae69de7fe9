"""Check that an sdist, a wheel and a git URL each install outside the checkout and train."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check(requirement: str | Path, folder: Path) -> None:
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([programs / "pip", "install", "--quiet", requirement], check=True, cwd=folder)
    command: list[str | Path] = [programs / "fasttree", "train", "--example"]
    output = subprocess.run(command, check=True, cwd=folder, capture_output=True, text=True).stdout
    if "class = Gentoo" not in output:
        sys.exit(f"The {folder.name} install printed no tree:\n{output}")
    print(f"{folder.name}: installs and trains")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            [sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT], check=True, cwd=folder
        )
        check(next(folder.glob("*.tar.gz")), folder / "sdist")
        check(next(folder.glob("*.whl")), folder / "wheel")
        check(f"git+{ROOT.as_uri()}", folder / "git")


if __name__ == "__main__":
    main()
