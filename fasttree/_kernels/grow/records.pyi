from collections.abc import Iterable
from typing import Any

class Log: ...

def assemble(
    logs: list[Log], undone: Iterable[int], n_values: int, with_segments: bool = False
) -> dict[str, Any]: ...
