"""`fasttree predict`: stream a file through a model."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from fasttree._cli.decisions import choose_focus
from fasttree._cli.messages import UserError, as_user_errors, note, progress
from fasttree._cli.models import load_predictor
from fasttree._cli.output import (
    check_output,
    check_table_name,
    print_json,
    print_json_rows,
    save_table,
    write_csv,
    writing,
)
from fasttree._cli.reading.new_rows import NewRows, open_new_rows
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.roles import find_columns
from fasttree._estimators.forest import BaseForest
from fasttree._export.outcomes import is_weighted
from fasttree._export.subject import list_classes
from fasttree._phrases import counted

# Many classes can make the output of a block far larger than the block.
MAX_OUTPUT_CELLS = 2_000_000
EXPLAINED_ROWS = 1000

N_LISTED_COLUMNS = 3
REASON_SEPARATOR = " | "


def run(arguments: Namespace) -> None:
    output = arguments.output
    if output:
        check_output("--output", output, [arguments.model, arguments.file])
        check_table_name(output)
    model, dialect = load_predictor(arguments)
    if arguments.probabilities and not hasattr(model, "classes_"):
        raise UserError("--probabilities: the model predicts amounts, not classes.")
    if arguments.probabilities and is_weighted(model):
        note("The model was trained with weights, so its probabilities are weighted.")

    with open_new_rows(arguments.file, model, dialect, TextOptions.from_flags(arguments)) as rows:
        blocks = _predict(model, rows, arguments)
        if arguments.shap:
            blocks = _count_rows(blocks)
        if not output:
            (print_json_rows if arguments.json else partial(write_csv, file=sys.stdout.buffer))(blocks)
            return
        with writing("--output", output):
            save_table(blocks, output)
    note(f"Wrote {counted(rows.n_rows, 'row')} to {output}.")
    if arguments.json:
        print_json({"n_rows": rows.n_rows, "output": output})


def _predict(model: Any, rows: NewRows, arguments: Namespace) -> Iterator[pl.DataFrame]:
    classes = list_classes(model)[0] if arguments.probabilities else []
    method = "shap" if arguments.shap else "path" if arguments.explain else None
    focus = choose_focus(model, arguments)
    added = [
        "prediction",
        *(f"probability_{_name(label)}" for label in classes),
        *["reason"] * bool(method),
    ]
    keeps_all = arguments.keep == ["all"] and "all" not in rows.names
    kept = (
        rows.names if keeps_all else list(dict.fromkeys(find_columns(arguments.keep, rows.names, "--keep")))
    )
    for name in set(kept).intersection(added):
        raise UserError(
            f"--keep: the result has its own column {name!r}. Rename it in the file, or keep others."
        )

    step = EXPLAINED_ROWS if method else MAX_OUTPUT_CELLS // len(added) + 1
    for block in rows.blocks("Predicting", kept):
        for start in range(0, max(block.features.height, 1), step):
            features = block.features.slice(start, step)
            with as_user_errors():
                columns = [_predict_column(model, features)]
                if classes:
                    columns += map(pl.Series, model.predict_proba(features).T)
                if method:
                    columns.append(pl.Series(_give_reasons(model, features, method, focus), dtype=pl.String))
            named = (column.alias(name) for column, name in zip(columns, added, strict=True))
            yield pl.DataFrame([*(column.slice(start, step) for column in block.kept), *named])


def _count_rows(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The file's own bar moves once for each of its blocks, whose SHAP values can take minutes."""
    with progress("Explaining", None, " rows") as show:
        n_rows = 0
        for block in blocks:
            show(n_rows := n_rows + block.height)
            yield block


def _predict_column(model: Any, features: pl.DataFrame) -> pl.Series:
    predicted = model.predict(features)
    if predicted.dtype.kind in "OUS":
        return pl.Series(predicted.tolist(), dtype=pl.String, strict=False)
    return pl.Series(predicted)


def _name(label: Any) -> str:
    """As the prediction is written."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def _give_reasons(model: Any, features: pl.DataFrame, method: str, focus: Any) -> list[str]:
    """A tree's path or, since a forest has too many paths, the columns that moved the prediction most."""
    explanation = model.explain(features, method, focus=focus, progress=False)
    if method == "shap" or isinstance(model, BaseForest):
        aim = "" if focus is None else f" towards {_name(focus)}"
        reasons = (
            [
                f"{name} is {value} ({change:+.3g}{aim})"
                for name, value, change in row._list_largest(N_LISTED_COLUMNS)
            ]
            for row in explanation
        )
    else:
        reasons = ([step.text for step in row.path] for row in explanation)
    return [REASON_SEPARATOR.join(reason) or "no column is used" for reason in reasons]
