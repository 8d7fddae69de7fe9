"""What the user has said about how a file is written."""

from dataclasses import dataclass

# Compared without regard to letter case. "None" and "unknown" are often real categories.
USUAL_MISSING_MARKS = ("?", "NA", "N/A", "#N/A", "NaN", "NULL")


@dataclass(frozen=True)
class TextOptions:
    """One field for each flag about text files. `None` leaves the choice to the reader."""

    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()

    @property
    def missing_marks(self) -> tuple[str, ...]:
        return self.missing if "" in self.missing else ("", *USUAL_MISSING_MARKS, *self.missing)
