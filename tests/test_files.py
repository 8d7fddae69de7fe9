import os
import re
from pathlib import Path

import pytest

import fasttree
from fasttree._files import write_atomically


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError("disk full")

    path = tmp_path / "out.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        write_atomically(path, b"new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_link_is_followed_and_the_mode_is_kept(tmp_path):
    path, link = tmp_path / "out.json", tmp_path / "link.json"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_missing_folder_is_named_as_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.json"):
        write_atomically(tmp_path / "absent" / "out.json", b"new")


@pytest.mark.parametrize(
    "write",
    [
        fasttree.export_graphviz,
        lambda model, path: model.save(path),
        lambda _, path: fasttree.Dataset([[0], [1]]).save(path),
    ],
)
def test_every_writer_spares_the_old_file_when_the_disk_is_full(write, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("No space left")

    (path := tmp_path / "old").write_text("kept")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space left"):
        write(fasttree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_nothing_else_opens_a_file_to_write():
    writes = re.compile(r"""(?<!self)\.write_(text|bytes)\(|\.tofile\(|np\.save|open\([^)]*["'][wax]b?["']""")
    package = Path(fasttree.__file__).parent
    found = {path.name for path in package.rglob("*.py") if writes.search(path.read_text("utf-8"))}
    assert found == {"_files.py", "output.py"}  # The second only compresses into a draft.
