"""Hold the imports to the table of layers in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "fasttree"
TABLE = (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("| In `fasttree/` |")[2]
FIRST_CELLS = re.findall(r"^\| (`.*?) \|", TABLE.partition("\n\n")[0], re.MULTILINE)
LAYERS = re.findall(r"`(\w+)", " ".join(FIRST_CELLS))  # From the top.
CYTHON_IMPORT = re.compile(r"^\s*(?:from|c?import) fasttree\.(\w+)", re.MULTILINE)
# For methods that import their code when they are called.
UPWARD_CALLS = {
    ("_estimators", "_explanation"),
    ("_estimators", "_export"),
    ("_estimators", "_pictures"),
    ("_estimators", "_storage"),
    ("_data", "_storage"),
}


def find_imports(node, is_deferred=False):
    """Each imported name in full, and whether it waits for a call or is only for type checkers."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, is_deferred) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "a relative import would escape these tests"
        yield from ((f"{node.module}.{alias.name}", is_deferred) for alias in node.names)
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in ast.iter_child_nodes(node):
        yield from find_imports(child, is_deferred or is_for_types or isinstance(node, ast.FunctionDef))


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


MODULES = [path for path in PACKAGE.rglob("*.py") if not layer_of(path).startswith("__")]
IMPORTS = [(path, *found) for path in MODULES for found in find_imports(ast.parse(path.read_bytes()))]


def test_the_table_lists_every_layer_once():
    assert sorted(LAYERS) == sorted(set(map(layer_of, MODULES)))


def test_imports_point_down():
    upward = set()
    for path, name, is_deferred in IMPORTS:
        package, _, within = name.partition(".")
        own, other = layer_of(path), within.partition(".")[0]
        if package == "fasttree" and other in LAYERS[: LAYERS.index(own)]:
            assert is_deferred, f"{path} imports {name}"
            upward.add((own, other))
    assert upward == UPWARD_CALLS


def test_no_module_imports_a_private_name_of_another():
    private = {
        name
        for _, name, _ in IMPORTS
        if re.fullmatch(r"fasttree\..*\._[a-z]\w*", name)
        and not (ROOT / f"{name.replace('.', '/')}.py").exists()
    }
    assert private == {"fasttree.engine._bins._table_address"}  # fasttree.h looks for it in `engine`.


def test_kernels_import_only_kernels():
    paths = [path for path in (PACKAGE / "_kernels").rglob("*") if path.suffix in (".pyx", ".pxd", ".pxi")]
    imports = {
        (path.parent.name, name) for path in paths for name in CYTHON_IMPORT.findall(path.read_text("utf-8"))
    }
    # `capi/` takes the declarations of the public header from `engine/__init__.pxd`.
    assert {(folder, name) for folder, name in imports if name != "_kernels"} == {("capi", "engine")}


def test_scikit_learn_is_imported_in_two_places():
    users = {path for path, name, _ in IMPORTS if name.partition(".")[0] == "sklearn"}
    assert {path.name for path in users if path.parent != PACKAGE / "_export" / "sklearn"} == {
        "sklearn_bases.py"
    }
