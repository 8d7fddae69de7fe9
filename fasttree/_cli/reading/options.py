"""How a file is written: what the user says of it, and what a model remembers of its training file."""

from argparse import Namespace
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from fasttree._cli.messages import UserError

# Compared without regard to letter case. "None" and "unknown" are often real categories.
DEFAULT_NA_VALUES = ("?", "NA", "N/A", "#N/A", "NaN", "NULL")
# Saved models must open for ever. A change of meaning needs a new version, and the old ones must still load.
VERSION = 1
VALUE_FORMATS = ("point", "comma", "dmy", "mdy")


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
    first_index: int | None = None

    @classmethod
    def from_flags(cls, arguments: Namespace) -> "TextOptions":
        given: dict[str, Any] = {option.name: getattr(arguments, option.name, None) for option in fields(cls)}
        given["missing"] = tuple(arguments.missing)
        return cls(**given)

    @property
    def na_values(self) -> tuple[str, ...]:
        return self.missing if "" in self.missing else ("", *DEFAULT_NA_VALUES, *self.missing)


@dataclass(frozen=True)
class CsvDialect:
    """Saved with a model, so later files are read alike. The defaults are those of one fitted in Python.

    It is the model file's `file_reading`, with a `version`, and with `formats` under the key `ways`. Unknown
    keys are ignored. A later file's flags and own evidence come before `formats`.
    """

    target: str | None = None
    columns: list[str] = field(default_factory=list)  # All of the file's, in order.
    has_header: bool = True
    separator: str | None = None
    missing: list[str] = field(default_factory=list)  # The values of --missing.
    formats: dict[str, str] = field(default_factory=dict)  # By column: a value of --decimal or --date-order.
    is_libsvm: bool = False

    def to_saved(self) -> dict[str, Any]:
        saved = {"version": VERSION, **asdict(self)}
        saved["ways"] = saved.pop("formats")
        return {key: value for key, value in saved.items() if value or key != "is_libsvm"}

    @classmethod
    def from_saved(cls, saved: Any) -> "CsvDialect":
        match saved:
            case None:
                return cls()
            case {"version": int(version)} if version > VERSION:
                raise UserError("the model was trained by a newer fasttree. Upgrade to read files for it.")
            case {
                "version": 1,
                "target": str(target),
                "columns": list(columns),
                "has_header": bool(has_header),
                "separator": str() | None as separator,
                "missing": list(missing),
                "ways": dict(formats),
            } if {*map(type, columns + missing)} <= {str} and all(
                own in VALUE_FORMATS for own in formats.values()
            ):
                return cls(
                    target, columns, has_header, separator, missing, formats, saved.get("is_libsvm") is True
                )
        raise UserError("the model file is damaged: its record of the training file is not valid.")
