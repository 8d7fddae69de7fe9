"""Compare a node's candidates by the greedy trees that follow them. Samples drop most of them early."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.grower import Grower
from fasttree._growth.lookahead.candidates import N_CUTS
from fasttree._kernels.grow.trials import Candidate, Scout, TrialNode
from fasttree._threads import TaskQueue

# Each is the decrease in impurity + 1j * the weight of the labels put right. NumPy orders complex numbers by
# their real parts, so a maximum goes by the decrease and brings the other along.
Outcomes: TypeAlias = NDArray[np.complex128]

SAMPLE_ROWS = (1 << 12, 1 << 14, 1 << 16)
KEPT_ONE_IN = 6
# Moving n rows across a threshold changes the merit by about this * sqrt(n) * one row's impurity by chance.
CHANCE = 4
# What a label put right is worth, in impurity. Purer leaves alone can label fewer rows rightly.
HIT_WORTH = 1.0
# Decreases within this share of each other are equal.
TIE = 1e-9
TASKS_PER_THREAD = 8


class Team:
    """The scouts of all threads, or of one that has a task of its own."""

    def __init__(self, grower: Grower, scouts: list[Scout], advance: Callable[[float], object]) -> None:
        self.grower, self.scouts, self.scout, self.advance = grower, scouts, scouts[0], advance

    def run(self, work: Callable[[Scout, int], None], tasks: Sequence[int], share: float) -> None:
        """The tasks are this share of the whole fit."""

        def serve(thread: int, task: int) -> tuple[()]:
            work(self.scouts[thread], task)
            self.advance(share / len(tasks))
            return ()

        if min(len(self.scouts), len(tasks)) > 1:
            TaskQueue(serve, tasks, lambda task: 0, self.grower.token.cancel).drain(len(self.scouts))
        else:
            for task in tasks:
                serve(0, task)


class Race:
    """`others[n]` is the outcome of the rest of the tree if this node's subtree adds n leaves.

    It has one entry if leaves are not counted.
    """

    def __init__(self, team: Team, node: TrialNode, others: Outcomes, hit_worth: float) -> None:
        self._team, self._node, self._others, self._hit_worth = team, node, others, hit_worth
        self._judge = node  # The latest sample.

    def score(self, splits: list[Candidate], node: TrialNode | None = None, share: float = 0) -> Outcomes:
        """The whole tree's outcome under each, going by all of the node's rows or by a sample."""
        team, others, scores = self._team, self._others, np.empty(len(splits), np.complex128)
        n_tasks = min(len(splits), TASKS_PER_THREAD * len(team.scouts))

        def roll_out(scout: Scout, task: int) -> None:
            own = splits[task::n_tasks]
            outcomes = scout.roll_out(node or self._node, own, len(others) - 1, team.grower.min_kept_rows)
            scores[task::n_tasks] = (outcomes + others).max(axis=1)

        team.run(roll_out, range(n_tasks), share)
        return scores

    def rank(self, scores: Outcomes, margin: float = 0) -> NDArray[np.intp]:
        """From the best, and among equals from the earliest. The first has a start of the margin."""
        merits = self._weigh(scores)
        merits[0] += margin
        return np.argsort(-np.round(merits / (TIE * max(merits.max(), 0) or 1)), kind="stable")

    def thin(self, splits: list[Candidate], n_kept: int, share: float) -> list[Candidate]:
        """The best few, in order. They are of different columns, where there are enough."""
        node = self._node
        for size in SAMPLE_ROWS:
            sample, share = self._team.scout.open_sample(node, min(size, node.n_rows)), share / 2
            is_last = size >= min(node.n_rows, SAMPLE_ROWS[-1])
            if sample.greedy is not None:  # Else it has missed the few rows that differ.
                splits, self._judge = (
                    [splits[i] for i in self.rank(self.score(splits, sample, share))],
                    sample,
                )
                if is_last:
                    leaders = {split.feature: split for split in reversed(splits)}
                    return sorted(splits, key=lambda split: split is not leaders[split.feature])[:n_kept]
                splits = splits[: max(len(splits) // KEPT_ONE_IN, 2 * n_kept)]
            if is_last:
                break
        return [splits[i] for i in self.rank(self.score(splits))[:n_kept]]

    def refine(self, split: Candidate, values: NDArray[np.float64]) -> Candidate:
        """Move a threshold among the column's sorted values, by steps that halve until none matters."""
        node, judge, start = self._node, self._judge, self._node.find_value(split)
        place, step = int(values.searchsorted(start, "right")) - 1, len(values) // (N_CUTS + 1)
        best, tried = self.score([split], judge), {start}
        while step > 1 and best[0].real > -np.inf:
            step = (step + 1) // 2
            near = {values[i]: i for i in (place - step, place + step) if 0 <= i < len(values)}
            places = [i for value, i in near.items() if value not in tried]
            tried.update(near)
            cuts = [node.cut(split.feature, values[i], split.missing_left) for i in places]
            scores = np.append(best, self.score(cuts, judge))
            if winner := self.rank(scores)[0]:
                place, split, best = places[winner - 1], cuts[winner - 1], scores[[winner]]
            chance = CHANCE * np.sqrt(step * judge.n_rows / len(values)) * node.impurity / judge.n_rows
            if cuts and np.ptp(self._weigh(scores)) < chance:
                break
        return split

    def _weigh(self, scores: Outcomes) -> NDArray[np.float64]:
        return scores.real + self._hit_worth * scores.imag
