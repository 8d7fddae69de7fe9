"""Choose a tree's splits from the root down, on nodes that own their rows, and then grow it.

Under a limit on leaves, a subtree competes for them with the nodes that come after it, grown greedily.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fasttree._data.binning import BinnedTable
from fasttree._growth.cancellation import CancelToken
from fasttree._growth.grower import Grower
from fasttree._growth.lookahead.candidates import N_CUTS, Candidates
from fasttree._growth.lookahead.race import HIT_WORTH, SAMPLE_ROWS, TIE, Outcomes, Race, Team
from fasttree._growth.params import GrowthParams
from fasttree._growth.targets import Targets
from fasttree._kernels.grow.records import Log
from fasttree._kernels.grow.trials import Candidate, Scout, TrialNode
from fasttree._threads import count_threads

# The candidates that see all of a node's rows, beside the greedy split: at level 1, and at level 2.
N_FINALISTS = 3
N_SHORTLISTED = 8
# Up to this many rows times columns cubed, level 2 searches depth 3 in full. Very few rows cost no less.
MAX_FULL_SEARCH = 1 << 22
MIN_COSTED_ROWS = 1024
# A subtree may take this many more leaves than greedy growth would give it, or half as many again.
SPARE_LEAVES = 3
# The greedy split stays unless another wins by this many times one row's impurity. Less is often chance.
CHANCE_MARGIN = 8
PROGRESS_DELAY_SECONDS = 2


class Plan(NamedTuple):
    splits: list[Candidate | None]  # In preorder. None is a leaf.
    outcome: complex


class Pending(NamedTuple):
    node: TrialNode
    later: Outcomes  # Of the nodes that come after it, grown greedily, by the leaves that they may add.
    most_leaves: int  # That it may add.
    share: float  # Of the work.


def look_ahead(
    table: BinnedTable, targets: Targets, params: GrowthParams, n_jobs: int | None, token: CancelToken | None
) -> list[Log]:
    """Grow the tree, and return the threads' logs."""
    grower = Grower(table, targets, params, n_jobs, token)
    n_rows, n_features = grower.problem.n_rows, grower.n_features
    n_threads = count_threads(n_jobs, max(n_rows, MIN_COSTED_ROWS) * n_features**2 * N_CUTS)
    scouts = [Scout(grower.problem, grower.token, 1, 0) for _ in range(n_threads)]
    planner = Planner(Candidates(table, targets.weights, params), params, n_rows, n_features)
    with _show_progress() as advance:
        team = Team(grower, scouts, advance)
        plan = planner.plan(team, team.scout.open_root(), planner.no_later, params.lookahead)
    frontier = [grower.make_root(0)]
    for split in plan.splits:
        node = frontier.pop()
        grower.search([node], None)
        if split is not None:
            scouts[0].impose(node, split)
            frontier += reversed(grower.divide([node], None))
    return [worker.log for worker in grower.workers]


class Planner:
    def __init__(self, candidates: Candidates, params: GrowthParams, n_rows: int, n_features: int) -> None:
        self._candidates, self._params = candidates, params
        most = n_rows if params.has_branches else min(n_rows, 2 ** min(params.max_depth, n_rows.bit_length()))
        n_leaves = params.max_leaves or most
        self._counts_leaves = n_leaves < most
        self.no_later: Outcomes = np.zeros(n_leaves if self._counts_leaves else 1, np.complex128)
        is_small = max(n_rows, MIN_COSTED_ROWS) * n_features**3 <= MAX_FULL_SEARCH
        # Looking ahead to the last level with every candidate and row finds the least impurity there is.
        self._is_full = min(params.max_depth, n_leaves - 1) <= (params.lookahead + 1 if is_small else 2)

    def plan(
        self, team: Team, root: TrialNode, later: Outcomes, level: int, first: Candidate | None = None
    ) -> Plan:
        """The root's subtree and the nodes in `later` have len(later) - 1 leaves to add between them."""
        n_left, splits, outcome = len(later) - 1, list[Candidate | None](), 0j
        stack = [Pending(root, later, n_left, 1)]
        while stack:
            node, later, most, share = stack.pop()
            others = later[n_left::-1]
            if self._counts_leaves and node is not root:
                own = _grow_greedily(team, node, min(most, n_left))
                due = int((own + others[: len(own)]).argmax())
                others = others[: due + max(SPARE_LEAVES, due // 2) + 1]
            n_levels = min(self._params.max_depth - node.depth, len(others) - 1 or node.n_rows)
            height = len(others).bit_length() + 1 if self._counts_leaves else n_levels
            spent = share * 2 / max(height, 2)  # Each level tries trees that are one level lower.
            split, first = first or self._choose(team, node, others, n_levels, level, spent), None
            splits.append(split)
            if split is None:
                team.advance(share)
                continue
            children = team.scout.open_children(node, split)
            outcome += complex(split.decrease, sum(child.hits for child in children) - node.hits)
            n_left -= (len(children) - 1) * self._counts_leaves
            for child in reversed(children):
                stack.append(
                    Pending(child, later, len(others) - 1, (share - spent) * child.n_rows / node.n_rows)
                )
                if child is not children[0]:
                    later = _share_leaves(_grow_greedily(team, child, min(len(others) - 1, n_left)), later)
        return Plan(splits, outcome + later[n_left])

    def _choose(
        self, team: Team, node: TrialNode, others: Outcomes, n_levels: int, level: int, share: float
    ) -> Candidate | None:
        if node.greedy is None:
            return None
        # Even pure leaves below it might gain less than a leaf does elsewhere.
        if self._counts_leaves and (len(others) == 1 or node.impurity < (others[0] - others[1]).real):
            return None
        if n_levels == 1 and not self._counts_leaves:
            return node.greedy
        race, level = Race(team, node, others, 0 if self._is_full else HIT_WORTH), min(level, n_levels - 1)
        margin = 0 if self._is_full else CHANCE_MARGIN * node.impurity / node.n_rows
        first_share = share if level == 1 else 0
        splits = rivals = self._candidates.list_all(team.scout, node, node.greedy) if level else [node.greedy]
        if level and not (self._is_full or self._params.has_branches):  # A sample may leave a branch empty.
            splits = race.thin(splits, 1 if node.n_rows > SAMPLE_ROWS[-1] else N_FINALISTS, first_share)
            rivals = race.thin(rivals, N_SHORTLISTED, 0) if level > 1 else []
        elif level:
            splits = [splits[race.rank(race.score(splits, share=first_share))[0]]]
        if level and node.find_value(splits[0]) < np.inf:
            splits[0] = race.refine(splits[0], self._candidates.list_near(team.scout, node, splits[0]))
        splits = list(dict.fromkeys([node.greedy, *splits]))
        scores = race.score(splits)
        winner = race.rank(scores, margin)[0]
        if level > 1:
            splits = list(dict.fromkeys([splits[winner], *rivals]))
            scores = race.score(splits)

            def plan_after(scout: Scout, i: int) -> None:
                alone = Team(team.grower, [scout], lambda share: None)
                scores[i] = self.plan(alone, node, others[::-1], 1, splits[i]).outcome

            team.run(plan_after, np.flatnonzero(scores.real > -np.inf).tolist(), share)
            winner = race.rank(scores, margin)[0]
        is_worthless = self._counts_leaves and scores[winner].real <= others[0].real * (1 + TIE)
        return None if is_worthless else splits[winner]


def _grow_greedily(team: Team, node: TrialNode, most_leaves: int) -> Outcomes:
    """By the leaves added."""
    if node.greedy is None or not most_leaves:
        return np.zeros(1, np.complex128)
    outcomes: Outcomes = team.scout.roll_out(node, [node.greedy], most_leaves, team.grower.min_kept_rows)[0]
    outcomes[0] = 0
    return outcomes


def _share_leaves(own: Outcomes, later: Outcomes) -> Outcomes:
    """The best outcome of two parts of a tree, by the leaves that they may add between them."""
    best = later.copy()
    for n in np.flatnonzero(own.real > 0):
        np.maximum(best[n:], own[n] + later[: len(later) - n], out=best[n:])
    return best


@contextmanager
def _show_progress() -> Iterator[Callable[[float], object]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from tqdm import tqdm

    style = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(
        desc="Looking ahead", total=1, bar_format=style, delay=PROGRESS_DELAY_SECONDS, leave=False
    ) as bar:
        yield lambda share: bar.update(min(share, 1 - bar.n))
