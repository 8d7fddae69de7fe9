"""`fasttree show`: a saved model as text, rules, code or a picture."""

import sys
from argparse import Namespace
from typing import Any

import fasttree
from fasttree._cli.decisions import choose_focus
from fasttree._cli.flags import FORMATS
from fasttree._cli.messages import UserError, as_user_errors, note
from fasttree._cli.models import describe_importances, describe_size, load_model, record_model, write_words
from fasttree._cli.output import check_output, print_json, writing
from fasttree._estimators.forest import BaseForest
from fasttree._files import write_atomically
from fasttree._phrases import counted

PICTURES = {"dot": "export_graphviz", "svg": "export_svg", "html": "export_html"}


def run(arguments: Namespace) -> None:
    for path in arguments.output:
        check_output("--output", path, [arguments.model])
    model = _choose_tree(load_model(arguments), arguments.tree)
    focus = choose_focus(model, arguments)

    # Every format is made before any is written, so that a refusal leaves no files of two models.
    with as_user_errors():
        contents = {
            path: _export(model, arguments.format or FORMATS[path.suffix.lower()], arguments)
            for path in arguments.output
        }
    for path, content in contents.items():
        with writing("--output", path):
            write_atomically(path, content.encode() if isinstance(content, str) else content)
        note(f"Wrote {path}.")

    with as_user_errors():
        if arguments.json:
            rules = (
                None
                if isinstance(model, BaseForest)
                else fasttree.export_rules(model, as_records=True, focus=focus)
            )
            print_json({**record_model(model), "rules": rules, "outputs": list(contents)})
        elif arguments.format in (None, "text", "rules") and not contents:
            print(_export(model, arguments.format or "text", arguments), end="")
        elif not contents:  # Code and pictures are UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(_export(model, arguments.format, arguments).encode())


def _choose_tree(model: Any, number: int | None) -> Any:
    if number is None:
        return model
    trees = model.estimators_ if isinstance(model, BaseForest) else [model]
    if number > len(trees):
        raise UserError(f"--tree {number}: the model has {counted(len(trees), 'tree')}.")
    return trees[number - 1]


def _export(model: Any, format: str, arguments: Namespace) -> Any:
    """Text or, for ONNX, bytes."""
    if format == "sql":
        return fasttree.export_sql(model, dialect=arguments.dialect).rstrip("\n") + "\n"
    if format == "c":
        return fasttree.export_c(model)
    if format == "onnx":
        return fasttree.export_onnx(model).SerializeToString()
    if isinstance(model, BaseForest):
        if format != "text":
            raise UserError(f"the model is a forest, and the format {format} is for one tree. Give --tree 1.")
        return f"{describe_importances(model)}\n\n{describe_size(model)} (--tree 1 shows the first)\n"
    is_folded = not arguments.output and (arguments.format is None or sys.stdout.isatty())
    if format == "rules":
        return write_words(fasttree.export_rules, model, arguments, is_folded)
    depth = getattr(arguments, "show_depth", None)
    if depth is None and "show_depth" in arguments:  # Without a limit, a picture would choose its own.
        depth = model.get_depth()
    if format == "text":
        return write_words(fasttree.export_text, model, arguments, is_folded, max_depth=depth)
    draw = getattr(fasttree, PICTURES[format])
    picture = draw(model, max_depth=depth, focus=choose_focus(model, arguments), title=arguments.title)
    return picture.rstrip("\n") + "\n"
