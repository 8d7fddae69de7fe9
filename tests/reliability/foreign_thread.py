"""Print the C API's messages for tables that are too large, made on threads that C started."""

import ctypes
import json
import resource
import sys
from pathlib import Path

from fasttree.engine import capi

N_ROWS = 1 << 26
SPARE_BYTES = 1 << 28

if __name__ == "__main__":
    call = ctypes.CDLL(sys.argv[1]).call_on_a_thread
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    statuses = [call(capi.table_new, ctypes.c_int64(N_ROWS)) for _ in range(3)]
    print(json.dumps([capi.error_message(status).decode() for status in statuses]))
