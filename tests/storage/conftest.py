import pytest

import fasttree


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ftree"


@pytest.fixture
def reload(path):
    def save_and_load(model):
        model.save(path)
        return fasttree.load(path)

    return save_and_load
