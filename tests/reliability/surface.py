"""What the docs promise to outside programs, as lines of text. Run this file to add to surface.txt."""

import ast
import dataclasses
import inspect
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pandas as pd

import fasttree
from fasttree._cli.flags import build_parser
from fasttree._pictures.cards import DEFAULTS as PICTURE_OPTIONS
from fasttree.engine import capi

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_suffix(".txt")
PROTOCOLS = ("__len__", "__getitem__", "__iter__")
# The last name in a line's title.
NAME = re.compile(r"(?:\$ fasttree \w+ |pictures' |[^ (]*\.)([\w-]+)")
# Undocumented, though the docs' examples print the same word.
LOOKALIKES = (".of(measured)",)
# With these, a fit sets every attribute that it can.
OPTIONS = {
    "n_estimators": 40,
    "bootstrap": True,
    "oob_score": True,
    "oob_importance": True,
    "random_state": 0,
}
X = pd.DataFrame({"size": np.arange(20.0), "colour": ["red", "blue"] * 10})
Y = np.arange(20) // 10


def write_signature(function):
    signature = inspect.signature(function)
    kept = [own.replace(annotation=own.empty) for own in signature.parameters.values() if own.name != "self"]
    return str(inspect.Signature(kept))


def list_members(title, cls):
    """Its methods, properties and fields, less those that another library gives it."""
    names = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    yield from (f"{title}.{name}" for name in names if not name.startswith("_"))
    yield from (f"{title}.{name} at {place}" for place, name in enumerate(getattr(cls, "_fields", ())))
    names = {name for base in cls.__mro__ if base.__module__.startswith("fasttree") for name in vars(base)}
    for name in names:
        member = getattr(cls, name, None)
        if (name.startswith("_") and name not in PROTOCOLS) or name.endswith("_request"):
            continue
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield f"{title}.{name}{'' if name in PROTOCOLS else write_signature(member)}"
        elif hasattr(member, "__get__"):
            yield f"{title}.{name}"


def list_module(module):
    for name in module.__all__:
        member, title = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(member):
            yield title
        elif inspect.isclass(member) and issubclass(member, Exception):
            yield from (f"{title} is a {base.__name__}" for base in member.__bases__)
        else:
            yield title + write_signature(member)
        if inspect.isclass(member):
            yield from list_members(title, member)
        if hasattr(member, "fit"):
            known = inspect.signature(member).parameters
            model = member(**{name: value for name, value in OPTIONS.items() if name in known}).fit(X, Y)
            yield from (f"{title}.{name}" for name in vars(model) if name[0] != "_" and name[-1] == "_")


def list_results():
    """Classes that cannot be imported, but that the public ones return. Each is named by the way to it."""
    model = fasttree.ID3Classifier().fit(X, Y)
    ranked = fasttree.rank_features(X, Y)[0]
    results = {
        "tree_": model.tree_,
        "tree_.branches": model.tree_.branches,
        "explain": model.explain(X),
        "explain[]": model.explain(X)[0],
        "rank_features[]": ranked,
        "rank_features[].split": ranked.split,
        "rank_features[].split.branches[]": ranked.split.branches[0],
    }
    for title, result in results.items():
        yield from list_members(title, type(result))
        yield from (f"{title}.{name}" for name in getattr(result, "__dict__", ()) if name[0] != "_")
    path = model.cost_complexity_pruning_path(X, Y)
    yield from (f"cost_complexity_pruning_path.{name}" for name in path)
    table = fasttree.DecisionTreeClassifier(ccp_alpha="cv").fit(X, Y).ccp_table_
    yield from (f"ccp_table_.{name}" for name in table)
    waiting = [("compare_criteria", get_type_hints(fasttree.compare_criteria)["return"])]
    for title, hint in waiting:
        waiting += [(title, inner) for inner in get_args(hint)]
        if dataclasses.is_dataclass(hint):
            yield from list_members(title, hint)
            waiting += [(f"{title}.{name}", inner) for name, inner in get_type_hints(hint).items()]


def list_flags():
    for command, parser in build_parser()[1].items():
        for place, action in enumerate(parser._get_positional_actions()):
            yield f"$ fasttree {command} {action.dest} at {place}"
        for action in parser._actions[1:]:  # The first is --help.
            for flag in action.option_strings or [action.dest]:
                title = f"$ fasttree {command} {flag}"
                yield f"{title} takes {1 if action.nargs is None else action.nargs}, default {action.default}"
                yield from (f"{title} {choice}" for choice in action.choices or ())


def list_c_table():
    """tests/engine/test_capi.py holds the header to the same order, with the arguments' types."""
    places = {name: place for place, (name, _) in enumerate(capi._Functions._fields_)}
    for name, member in vars(capi).items():
        title = f"fasttree.engine.capi.{name}"
        if name in places:
            yield f"{title} at {places[name]}"
        elif not name.startswith("_"):
            yield f"{title} = {member}" if isinstance(member, int) and name != "API_VERSION" else title


def list_surface(with_dask=True):
    modules = ["fasttree", "fasttree.engine", "fasttree.dask"][: 2 + with_dask]
    lines = {line for name in modules for line in list_module(import_module(name))}
    lines |= {f"pictures' {name} = {default!r}" for name, default in PICTURE_OPTIONS.items()}
    return lines | {*list_results(), *list_flags(), *list_c_table()}


def keep_documented(lines):
    """Those whose name the docs set as code. The C header is the reference for `engine.capi`."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.name != "architecture.md")
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    header = Path(fasttree.get_include(), "fasttree.h").read_text("utf-8")
    shown = {*PROTOCOLS, *re.findall(r"\w+|-[\w-]+", code), *re.findall(r"(?i)fasttree_(\w+)", header)}
    shown |= {word.lower() for word in shown}  # A command's FILE is its argument `file`.
    return {line for line in lines if NAME.match(line)[1] in shown and not line.endswith(LOOKALIKES)}


def read_parameters(line):
    """The names that can be given by position, and each name's default as text, or None if it has none."""
    arguments = ast.parse(f"def f{line[line.index('(') :]}: ...").body[0].args
    in_order = [own.arg for own in arguments.posonlyargs + arguments.args]
    defaults = dict(zip(in_order[::-1], arguments.defaults[::-1], strict=False))
    defaults |= zip([own.arg for own in arguments.kwonlyargs], arguments.kw_defaults, strict=True)
    written = dict.fromkeys(in_order) | {name: own and ast.unparse(own) for name, own in defaults.items()}
    stars = {"*": arguments.vararg, "**": arguments.kwarg}
    return in_order, written | {star: "nothing" for star, own in stars.items() if own}


def takes_every_call(new, old):
    (new_order, new_defaults), (old_order, old_defaults) = read_parameters(new), read_parameters(old)
    return (
        new_order[: len(old_order)] == old_order
        and new.count("/") <= old.count("/")
        and all(
            name in new_defaults and own in (None, new_defaults[name]) for name, own in old_defaults.items()
        )
        and all(own or old_defaults.get(name, "absent") is None for name, own in new_defaults.items())
    )


def find_broken(promised, found):
    signatures = {line.partition("(")[0]: line for line in found if "(" in line}
    return [
        line
        for line in sorted(set(promised) - set(found))
        if not (
            "(" in line and (new := signatures.get(line.partition("(")[0])) and takes_every_call(new, line)
        )
    ]


if __name__ == "__main__":
    surface = keep_documented(list_surface())
    if broken := find_broken(RECORD.read_text("utf-8").splitlines(), surface):
        sys.exit("\n".join(["These are gone or changed:", *broken]))
    RECORD.write_text("".join(f"{line}\n" for line in sorted(surface)), "utf-8")
