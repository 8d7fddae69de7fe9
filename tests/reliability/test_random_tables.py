"""Random tables and parameters against brute force.

Each case follows from its seed alone. FASTTREE_SEEDS=0:10000 runs that range in place of the usual slice, and
`-s` shows how much was checked. CART takes every seed. The others share its search, and take fewer.
"""

import os
from collections import Counter, defaultdict

import pytest
from reliability.trials import (
    try_c45,
    try_cart,
    try_forest,
    try_id3,
    try_lookahead,
    try_newton,
    try_own_criterion,
)
from reliability.uses import try_uses

SEEDS = range(*map(int, os.environ.get("FASTTREE_SEEDS", "0:120").split(":")))
STEPS = {
    try_cart: 1,
    try_forest: 2,
    try_uses: 3,
    try_id3: 10,
    try_c45: 10,
    try_lookahead: 10,
    try_own_criterion: 10,
    try_newton: 10,
}
TRIALS = [(trial, seed) for trial, step in STEPS.items() for seed in SEEDS if seed % step == 0]


@pytest.fixture(scope="module")
def counts():
    counts = defaultdict(Counter)
    yield counts
    for name, own in counts.items():
        print(f"\n{name}: {dict(own)}")


@pytest.mark.parametrize(("trial", "seed"), TRIALS)
def test_the_tree_is_the_one_that_brute_force_finds(trial, seed, counts):
    counts[trial.__name__].update(trial(seed), cases=1)
