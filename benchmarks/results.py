"""What a run measured, as it is saved, and how figures are written."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from contenders import OURS
from workloads import GROWTH_ROWS


@dataclass
class Result:
    """Of one workload."""

    n_rows: int
    n_columns: int
    n_held_out: int
    runs: dict[str, list[dict[str, float]]] = field(default_factory=dict)  # By contender: see `measure`.
    stopped: dict[str, float] = field(default_factory=dict)  # The seconds after which a contender was.
    failures: dict[str, str] = field(default_factory=dict)  # Why a contender has no runs otherwise.
    n_trees: int | None = None  # Those that fasttree was given, to match a peer's score.
    is_matched: bool = True

    def median(self, contender: str, figure: str = "fit") -> float:
        return statistics.median(run[figure] for run in self.runs[contender])

    def score(self, contender: str) -> float:
        """Each round has a seed of its own."""
        return statistics.fmean(run["score"] for run in self.runs[contender])

    def find_added_bytes(self) -> dict[str, float]:
        """By a fit, for the contenders whose memory was watched."""
        watched = [name for name, runs in self.runs.items() if "added_bytes" in runs[0]]
        return {name: self.median(name, "added_bytes") for name in watched}

    def ratio(self, peer: str, figure: str = "fit") -> float:
        return self.median(peer, figure) / self.median(OURS, figure)

    def score_difference(self, peer: str) -> float:
        return self.score(OURS) - self.score(peer)

    def list_peers(self, figure: str = "fit") -> list[str]:
        """The fastest first."""
        return sorted(
            (name for name in self.runs if name != OURS), key=lambda name: self.median(name, figure)
        )


@dataclass
class Results:
    setup: dict[str, Any]  # The machine, the date, the versions and the options.
    workloads: dict[str, Result] = field(default_factory=dict)
    lookahead: dict[str, list[float]] = field(default_factory=dict)  # By table: the score without and with.
    criteria: dict[str, Any] = field(default_factory=dict)  # The JSON of `fasttree bench`.

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text("utf-8"))
        return cls(**saved | {"workloads": {name: Result(**own) for name, own in saved["workloads"].items()}})

    def save(self, path: Path) -> None:
        """A run that is interrupted here leaves the former file."""
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self), indent=1) + "\n", "utf-8")
        draft.replace(path)

    def find_growth(self, name: str) -> tuple[float, float, bool] | None:
        """Seconds on each of `GROWTH_ROWS`, and whether the larger fit was stopped then."""
        small, large = (self.workloads.get(f"{name}-{n_rows}") for n_rows in GROWTH_ROWS)
        if not (small and large and small.runs and (large.runs or large.stopped)):
            return None
        return small.median(OURS), large.median(OURS) if large.runs else large.stopped[OURS], not large.runs


def show_number(number: float) -> str:
    """To three digits, or whole."""
    return f"{number:#.3g}".rstrip(".") if number < 999.5 else f"{number:,.0f}"


def show_seconds(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{show_number(seconds * scale)} {unit}"


def show_ratio(ratio: float) -> str:
    return f"{ratio:#.2g}" if ratio < 9.95 else f"{ratio:,.0f}"


def show_difference(difference: float) -> str:
    return f"{round(difference, 4) + 0.0:+.4f}".replace("-", "\N{MINUS SIGN}")
