"""Run the `pycon` blocks of the README and the docs. A page's blocks share their names, as one session."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SESSION = re.compile(r"^( *)```pycon\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if ">>> " in page.read_text("utf-8")
]


def run_sessions(text, name):
    """The number of examples that ran, and doctest's report of those that failed."""
    examples = []
    for block in SESSION.finditer(text):
        for example in doctest.DocTestParser().get_examples(block[2], name):
            example.lineno += text.count("\n", 0, block.start(2))
            examples.append(example)
    report = []
    test = doctest.DocTest(examples, {"__name__": "__main__"}, name, name, 0, None)
    outcome = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    return outcome.attempted, "".join(report)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
