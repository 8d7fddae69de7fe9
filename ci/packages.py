"""Check that an sdist, a wheel and a git URL each install outside the checkout and train.

The sdist's examples are then built and run against the installed wheel.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DECLARATIONS = ("fasttree/include/fasttree.h", "fasttree/engine/__init__.pxd")
# Something that each example prints only if it has found what its made-up table hides.
EXAMPLES = {
    "boosting.py": "100 trees: held-out accuracy 0.9",
    "own_criterion.py": "x3 <= 4.5 and x1 > 89.5 then value = 1",
    "survival.py": "Concordance on new rows: 0.77",
    "uplift.py": "The effects vary by 0.12, and are predicted to within 0.03",
    "cython_extension": "x2 > 89.5",
    "c_extension": "x3 <= 127 lowers the squared error by 1.00",
}


def output_of(*command: str | Path, cwd: Path) -> str:
    return subprocess.run(command, check=True, cwd=cwd, stdout=subprocess.PIPE, text=True).stdout


def run_example(python: str | Path, example: Path) -> str:
    """Run a script, or build a folder's extension in place and run its demo."""
    if example.is_file():
        return output_of(python, example, cwd=example.parent)
    output_of(python, "setup.py", "--quiet", "build_ext", "--inplace", cwd=example)
    return output_of(python, "demo.py", cwd=example)


def check_install(requirement: str | Path, folder: Path) -> Path:
    """Return the new environment's folder of programs."""
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    output_of(programs / "pip", "install", "--quiet", requirement, cwd=folder)
    output = output_of(programs / "fasttree", "train", "--example", cwd=folder)
    if "class = Gentoo" not in output:
        sys.exit(f"The {folder.name} install printed no tree:\n{output}")
    print(f"{folder.name}: installs and trains")
    return programs


def check_declarations(sdist: Path, wheel: Path) -> None:
    with tarfile.open(sdist) as tarred, zipfile.ZipFile(wheel) as zipped:
        contents = {sdist: [name.partition("/")[2] for name in tarred.getnames()], wheel: zipped.namelist()}
    for archive, names in contents.items():
        if absent := set(PUBLIC_DECLARATIONS).difference(names):
            sys.exit(f"{archive.name} lacks {', '.join(absent)}.")


def check_examples(programs: Path, sdist: Path, folder: Path) -> None:
    # Debian 12's Python 3.11.2 has no extraction filters, and 3.12 warns of a call without one.
    output_of(sys.executable, "-m", "tarfile", "--extract", sdist, folder, cwd=sdist.parent)
    examples = next(folder.glob("*/examples"))
    output_of(programs / "pip", "install", "--quiet", "setuptools", "Cython", "numba", cwd=folder)
    for name, expected in EXAMPLES.items():
        output = run_example(programs / "python", examples / name)
        if expected not in output:
            sys.exit(f"examples/{name} did not print {expected!r}:\n{output}")
        print(f"examples/{name}: runs against the wheel")


def main() -> None:
    os.environ.pop("PYTHONPATH", None)  # It could put the checkout before what is installed.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output_of(sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT, cwd=folder)
        sdist, wheel = next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))
        check_declarations(sdist, wheel)
        check_examples(check_install(wheel, folder / "wheel"), sdist, folder / "unpacked")
        check_install(sdist, folder / "sdist")
        check_install(f"git+{ROOT.as_uri()}", folder / "git")


if __name__ == "__main__":
    main()
