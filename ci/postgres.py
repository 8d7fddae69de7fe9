"""Run a command beside a throw-away PostgreSQL server, whose address it finds in FASTTREE_TEST_POSTGRES.

usage: python3 ci/postgres.py COMMAND [ARGUMENT ...]

Where PostgreSQL is not installed, the command runs without a server.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

VARIABLE = "FASTTREE_TEST_POSTGRES"
DEBIAN_HOME = Path("/usr/lib/postgresql")
IS_ROOT = os.name == "posix" and os.geteuid() == 0
SERVER_USER = "nobody"  # PostgreSQL does not run as root.


def find_programs() -> Path | None:
    found = max(DEBIAN_HOME.glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serve(programs: Path) -> Iterator[str]:
    """Yield the server's address. It listens on loopback alone, and wants a password."""
    with tempfile.TemporaryDirectory(dir="/tmp" if IS_ROOT else None) as folder:

        def run(program: str, *arguments: str) -> None:
            subprocess.run(
                [programs / program, "--pgdata=data", *arguments],
                cwd=folder,
                user=SERVER_USER if IS_ROOT else None,
                group="nogroup" if IS_ROOT else None,
                extra_groups=[] if IS_ROOT else None,
                stdout=subprocess.DEVNULL,
                check=True,
            )

        password, port = secrets.token_hex(), find_free_port()
        Path(folder, "password").write_text(password)
        if IS_ROOT:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, SERVER_USER)
        account = "--username=test", "--pwfile=password", "--auth=scram-sha-256"
        run("initdb", *account, "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--log=log", f"--options={settings}")
        try:
            yield f"postgresql://test:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def main(*command: str) -> int:
    if not command:
        sys.exit(__doc__)
    if (programs := find_programs()) is None:
        print("PostgreSQL is not installed, so its tests will be skipped.", file=sys.stderr)
        return subprocess.run(command).returncode
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped then too.
    with serve(programs) as address:
        return subprocess.run(command, env={**os.environ, VARIABLE: address}).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
