from collections.abc import Iterable
from typing import Any

class Log: ...

def assemble(
    logs: list[Log], undone: Iterable[int], n_values: int, column_types: Any = None
) -> dict[str, Any]: ...
