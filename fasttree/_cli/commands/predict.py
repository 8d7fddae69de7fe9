"""`fasttree predict`: stream a file through a model."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import polars as pl

from fasttree._cli.commands.inputs import load_predictor
from fasttree._cli.flags.shared import text_options
from fasttree._cli.learning.reasons import give_reasons
from fasttree._cli.messages import UserError, note, relaying_refusals
from fasttree._cli.reading.new_rows import NewRows, open_new_rows
from fasttree._cli.reading.roles import find_columns
from fasttree._cli.writing.destinations import check_destination, writing
from fasttree._cli.writing.reports import print_json
from fasttree._cli.writing.tables import check_table_name, print_csv, print_json_rows, save_table
from fasttree._export.subject import list_classes
from fasttree._phrases import counted

# Many classes can make the output of a block far larger than the block.
MAX_OUTPUT_CELLS = 2_000_000
EXPLAINED_ROWS = 1000


def run(arguments: Namespace) -> None:
    output = arguments.output
    if output:
        check_destination("--output", output, [arguments.model, arguments.file])
        check_table_name(output)
    model, dialect = load_predictor(arguments)
    if arguments.probabilities and not hasattr(model, "classes_"):
        raise UserError("--probabilities: the model predicts amounts, not classes.")

    with open_new_rows(arguments.file, model, dialect, text_options(arguments)) as rows:
        blocks = _predict(model, rows, arguments)
        if not output:
            (print_json_rows if arguments.json else print_csv)(blocks)
            return
        with writing("--output", output):
            save_table(blocks, output)
    note(f"Wrote {counted(rows.n_rows, 'row')} to {output}.")
    if arguments.json:
        print_json({"n_rows": rows.n_rows, "output": output})


def _predict(model: Any, rows: NewRows, arguments: Namespace) -> Iterator[pl.DataFrame]:
    classes = list_classes(model)[0] if arguments.probabilities else []
    added = [
        "prediction",
        *(f"probability_{_name(label)}" for label in classes),
        *["reason"] * arguments.explain,
    ]
    keeps_all = arguments.keep == ["all"] and "all" not in rows.names
    kept = (
        rows.names if keeps_all else list(dict.fromkeys(find_columns(arguments.keep, rows.names, "--keep")))
    )
    for name in set(kept).intersection(added):
        raise UserError(
            f"--keep: the result has its own column {name!r}. Rename it in the file, or keep others."
        )

    step = EXPLAINED_ROWS if arguments.explain else MAX_OUTPUT_CELLS // len(added) + 1
    for block in rows.blocks("Predicting", kept):
        for start in range(0, max(block.features.height, 1), step):
            features = block.features.slice(start, step)
            with relaying_refusals():
                columns = [_predict_column(model, features)]
                if classes:
                    columns += map(pl.Series, model.predict_proba(features).T)
                if arguments.explain:
                    columns.append(pl.Series(give_reasons(model, features), dtype=pl.String))
            named = (column.alias(name) for column, name in zip(columns, added, strict=True))
            yield pl.DataFrame([*(column.slice(start, step) for column in block.kept), *named])


def _predict_column(model: Any, features: pl.DataFrame) -> pl.Series:
    predicted = model.predict(features)
    return (
        pl.Series(predicted.tolist(), dtype=pl.String, strict=False)
        if predicted.dtype.kind in "OUS"
        else pl.Series(predicted)
    )


def _name(label: Any) -> str:
    """As the prediction is written."""
    return str(label).lower() if isinstance(label, bool) else str(label)
