"""Keep a task's wish for a worker from outliving the worker.

A task that prefers a lost worker runs on any other. But if there is none just then, Dask's scheduler sets it
aside, and does not look at it again when new workers come.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

from distributed import Client

# Between looks at the workers. Replacing one takes about as long, and a quick fit ends before the first.
WATCH_SECONDS = 3.0


class Hints:
    """It watches from the client's event loop, so the fit waits for none of its messages."""

    def __init__(self, client: Client) -> None:
        self._client, self._keys = client, defaultdict[str, list[str]](list)
        self._watching = asyncio.run_coroutine_threadsafe(self._watch(), client.loop.asyncio_loop)

    def prefer(self, key: str, worker: str) -> dict[str, Any]:
        """The options with which to submit the task."""
        self._keys[worker].append(key)
        return {"workers": [worker], "allow_other_workers": True}

    def close(self) -> None:
        self._watching.cancel()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(OSError, KeyError):  # The connection broke, or a task has just been forgotten.
                await self._retry_stranded()

    async def _retry_stranded(self) -> None:
        scheduler = self._client.scheduler
        present = await scheduler.ncores()
        keys = [key for worker, own in list(self._keys.items()) if worker not in present for key in own]
        if present and keys:
            states = await scheduler.get_task_status(keys=keys)
            if stranded := [key for key, state in states.items() if state == "no-worker"]:
                await scheduler.retry(keys=stranded)
