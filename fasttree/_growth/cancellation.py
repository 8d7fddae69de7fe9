"""Stop the kernels on other threads. Only the main thread sees Ctrl-C."""


class Cancelled(Exception):
    """Another thread has failed or been interrupted. Its error is the one that the user sees."""


class CancelToken:
    """Kernels check it every so often. A forest's token is the parent of its trees'."""

    def __init__(self, parent: "CancelToken | None" = None) -> None:
        self._parent, self._is_cancelled = parent, False

    def cancel(self) -> None:
        self._is_cancelled = True

    def check(self) -> None:
        if self._is_cancelled:
            raise Cancelled
        if self._parent is not None:
            self._parent.check()
