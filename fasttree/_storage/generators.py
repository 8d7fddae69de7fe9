"""NumPy's random generators, which a `random_state` may be, as their states."""

from typing import Any

import numpy as np

from fasttree._storage.errors import Flaw
from fasttree._storage.records import Record

ALGORITHMS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
MT19937_WORDS = 624
PHILOX_WORDS = 4


def describe_generator(generator: np.random.RandomState | np.random.Generator) -> Any:
    """None if its algorithm is not one of NumPy's own."""
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state(legacy=False)
    else:
        state = generator.bit_generator.state
    return state if state.get("bit_generator") in ALGORITHMS else None


def restore_generator(state: Record, is_legacy: bool) -> np.random.RandomState | np.random.Generator:
    algorithm = state.choice("bit_generator", ALGORITHMS)
    # NumPy indexes by these positions without a check.
    if algorithm == "MT19937":
        state.record("state").integer("pos", 0, MT19937_WORDS)
    elif algorithm == "Philox":
        state.integer("buffer_pos", 0, PHILOX_WORDS)
    source = getattr(np.random, algorithm)(0)
    try:
        if is_legacy:
            legacy = np.random.RandomState(source)
            legacy.set_state(state.fields)
            return legacy
        source.state = state.fields
    except (ArithmeticError, LookupError, TypeError, ValueError, Warning) as error:
        raise Flaw(f"{state.name} is not a generator's state") from error
    return np.random.Generator(source)
