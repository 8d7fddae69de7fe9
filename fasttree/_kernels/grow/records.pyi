from collections.abc import Iterable
from typing import Any

class Log:
    def clear(self) -> None: ...

def assemble(
    logs: list[Log], undone: Iterable[int], n_values: int, is_nominal: bytes | None = None
) -> dict[str, Any]: ...
