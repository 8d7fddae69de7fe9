"""Hold the code to the tables of layers, and to the seams, in docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "fasttree"
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
MAX_STRUCT_FIELDS = 20


def read_layers(folder):
    """From the top."""
    table = ARCHITECTURE.partition(f"| In `{folder}/` |")[2].partition("\n\n")[0]
    return re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))


LAYERS, KERNEL_LAYERS = read_layers("fasttree"), read_layers("_kernels")
KERNELS = {
    path: path.read_text("utf-8")
    for path in (PACKAGE / "_kernels").rglob("*")
    if path.suffix in (".pyx", ".pxd", ".pxi")
}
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
    imports = {
        (path.parent.name, name) for path, text in KERNELS.items() for name in CYTHON_IMPORT.findall(text)
    }
    # `capi/` takes the declarations of the public header from `engine/__init__.pxd`.
    assert {(folder, name) for folder, name in imports if name != "_kernels"} == {("capi", "engine")}


def test_the_table_lists_every_kernel_folder_once():
    assert sorted(KERNEL_LAYERS) == sorted({path.parent.name for path in KERNELS})


def test_kernel_imports_point_down_and_form_no_cycle():
    graph = {}
    for path, text in KERNELS.items():
        imported = re.findall(r"^from fasttree\._kernels\.(\w+)\.(\w+) cimport", text, re.MULTILINE)
        included = re.findall(r'^include "\.\./(\w+)/(\w+)', text, re.MULTILINE)
        graph.setdefault((path.parent.name, path.stem), set()).update(imported)
        for folder, _ in imported + included:
            assert KERNEL_LAYERS.index(folder) >= KERNEL_LAYERS.index(path.parent.name), (
                f"{path} uses {folder}"
            )
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    ("secret", "folders"),
    [
        (r"\.(row_bytes|column_bytes|lane_codes|is_wide|narrow|wide|sources|origins)\b", {"bins"}),
        # The criteria's vector loops read a histogram's planes where they lie.
        (r"\bplane\(|\bSLOT_BYTES\b|\.is_stored\b", {"histogram", "criteria"}),
        (r"\.is_ratio\b|criterion\.screen\b|\.weight_channel\b|\b(SQUARES|ENTROPY|DEVIANCE)\b", {"criteria"}),
    ],
)
def test_only_one_side_of_a_seam_knows(secret, folders):
    bodies = {path: re.sub(r"cimport \([^)]*\)", "", text) for path, text in KERNELS.items()}
    assert {path.parent.name for path, text in bodies.items() if re.search(secret, text)} == folders


def test_no_struct_holds_everything():
    bodies = re.findall(r"^cdef struct (\w+):\n((?:\n|    .*\n)+)", "\n".join(KERNELS.values()), re.MULTILINE)
    sizes = {name: len(re.findall(r"^    \w", body, re.MULTILINE)) for name, body in bodies}
    assert sizes["NodeStats"] > 0
    assert {name: size for name, size in sizes.items() if size > MAX_STRUCT_FIELDS} == {}


def test_scikit_learn_is_imported_in_two_places():
    users = {path for path, name, _ in IMPORTS if name.partition(".")[0] == "sklearn"}
    assert {path.name for path in users if path.parent != PACKAGE / "_export" / "sklearn"} == {
        "sklearn_bases.py"
    }
