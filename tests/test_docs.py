"""Run the examples of the README and the docs, and check their links and what they say is public."""

import doctest
import inspect
import re
import tomllib
from pathlib import Path

import pytest

import fasttree
from fasttree import engine

ROOT = Path(__file__).resolve().parents[1]
SESSION = re.compile(r"^( *)```pycon\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(r"^( *)```.*?^\1```$", re.MULTILINE | re.DOTALL)
# The pages show a blank line of output as it is, and doctest needs it marked.
BLANK_OUTPUT = re.compile(r"^(?=\n[^>])", re.MULTILINE)
README = ROOT / "README.md"
TEXTS = {page: page.read_text("utf-8") for page in [README, *sorted((ROOT / "docs").rglob("*.md"))]}
PAGES = [page for page, text in TEXTS.items() if ">>> " in text]
API = TEXTS[ROOT / "docs" / "api.md"]
PUBLIC = {name: getattr(fasttree, name) for name in fasttree.__all__}
PUBLIC |= {f"engine.{name}": getattr(engine, name) for name in engine.__all__}


def run_sessions(text, name):
    """The number of examples that ran, and doctest's report of those that failed. Blocks share names."""
    examples = []
    for block in SESSION.finditer(text):
        session = BLANK_OUTPUT.sub("<BLANKLINE>", block[2])
        for example in doctest.DocTestParser().get_examples(session, name):
            example.lineno += text.count("\n", 0, block.start(2))
            examples.append(example)
    report = []
    test = doctest.DocTest(examples, {"__name__": "__main__"}, name, name, 0, None)
    outcome = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    return outcome.attempted, "".join(report)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("brief_benchmark")
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")  # From its calls to matplotlib.
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # An example may write files.
    text = page.read_text("utf-8")
    n_run, report = run_sessions(text, str(page))
    assert not report, report
    assert n_run == len(re.findall(r"^ *>>> ", text, re.MULTILINE)), "a prompt is outside a pycon block"


def test_a_wrong_example_is_reported_with_its_line():
    n_run, report = run_sessions("```pycon\n>>> x = 1\n```\nText.\n```pycon\n>>> x + 1\n3\n```\n", "page.md")
    assert n_run == 2
    assert 'File "page.md", line 6' in report


def list_links(page):
    """Each local link's file and anchor."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", TEXTS[page]))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def list_anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"\]\(.*?\)|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", TEXTS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert not [
        f"{path.name}#{anchor}"
        for path, anchor in list_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]


def test_the_readme_links_to_every_page():
    assert not set(TEXTS) - {README} - {path for path, _ in list_links(README)}


def list_names(text):
    return set(re.findall(r"`([\w.]+)[`(]", text))


def show_parameters(function):
    """In order and without defaults, as the page writes them."""
    signature = inspect.signature(function)
    bare = [p.replace(default=p.empty, annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare)).replace(", check_input", "")


def test_the_api_page_has_every_public_name_and_signature():
    listed = list_names(API)
    assert not set(PUBLIC) - listed
    owners = [PUBLIC[name]() for name in PUBLIC if name.endswith(("Classifier", "Regressor"))]
    owners += [fasttree.Dataset([[0]]), engine.Bins([[0]])]
    for name, written in re.findall(r"`([\w.]+)(\(.*?\))`", API):
        if name in PUBLIC:
            functions = [PUBLIC[name]]
        else:
            method = name.removeprefix("Dataset.")
            functions = [getattr(owner, method) for owner in owners if hasattr(owner, method)]
        assert name == "to_local" or name == "help" or {written} == set(map(show_parameters, functions)), name
    assert not [name for name in PUBLIC if inspect.isfunction(PUBLIC[name]) and f"`{name}(" not in API]
    members = {name for owner in owners[-2:] for name in dir(owner) if not name.startswith("_")}
    assert not members - {name.removeprefix("Dataset.") for name in listed}


@pytest.mark.parametrize("name", [name for name in PUBLIC if name.endswith(("Classifier", "Regressor"))])
def test_the_api_page_has_every_parameter_method_and_fitted_attribute(name):
    model = PUBLIC[name]().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    members = {
        member
        for member in dir(model)
        if not (member.startswith("_") or re.fullmatch(r"set_\w+_request|get_metadata_routing", member))
        and (member.endswith("_") or callable(getattr(model, member)))
    }
    assert not {*members, *model.get_params()} - list_names(API)


def test_every_member_of_a_tree_is_described():
    tree = fasttree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).tree_
    members = {name for name in dir(tree) if not name.startswith("_")}
    assert not members - list_names(TEXTS[ROOT / "docs" / "trees.md"])


def test_the_oldest_versions_are_those_of_pyproject():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = settings["project"]
    extras = [project["optional-dependencies"][extra] for extra in ("plot", "onnx", "dask", "numba")]
    claimed = str([project["dependencies"], extras, settings["dependency-groups"]["oldest"]])
    table = TEXTS[ROOT / "docs" / "limits.md"].partition("| Libraries | Oldest |")[2]
    assert dict(re.findall(r"([\w.-]+) (\d[\d.]*)", table)) == dict(
        re.findall(r"([\w.-]+)(?:\[[\w,]*\])?>=([\d.]+)", claimed)
    )
