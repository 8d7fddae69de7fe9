import subprocess
import sys

import sklearn
from picture_cases import load_tree
from sklearn.pipeline import make_pipeline

import fasttree as ft

WITHOUT_EXTRAS = """
import sys
sys.modules.update(sklearn=None, matplotlib=None)
import fasttree as ft
model = ft.DecisionTreeClassifier()
print(*model._repr_mimebundle_(), hasattr(model, "_repr_html_"))
print(*model.fit([[0], [1]], [0, 1])._repr_mimebundle_())
try:
    ft.plot_tree(model)
except ImportError as error:
    print(error)
"""


def test_a_fitted_tree_offers_its_picture_and_no_html():
    for model in map(load_tree, ["cart", "regressor", "id3", "c45", "member"]):
        bundle = model._repr_mimebundle_(include=None, exclude=None)
        assert bundle == {"text/plain": repr(model), "image/svg+xml": ft.export_svg(model)}
        assert not hasattr(model, "_repr_html_")


def test_other_models_keep_their_usual_display():
    forest = ft.RandomForestClassifier(2).fit([[0], [1]], [0, 1])
    for model in (ft.DecisionTreeClassifier(), forest, make_pipeline(load_tree("cart"))):
        assert set(model._repr_mimebundle_()) == {"text/plain", "text/html"}
        assert "Classifier" in model._repr_html_()
    with sklearn.config_context(display="text"):
        assert set(load_tree("cart")._repr_mimebundle_()) == {"text/plain"}


def test_without_scikit_learn_or_matplotlib():
    output = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True, check=True
    )
    unfitted, fitted, message = output.stdout.splitlines()
    assert (unfitted, fitted) == ("text/plain False", "text/plain image/svg+xml")
    assert "pip install matplotlib" in message
