"""A tree as flat if/then rules, one for each place where rows end."""

from collections.abc import Container, Iterator
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._export.conditions import describe_region
from fasttree._export.gaps import find_gapless
from fasttree._export.names import Names
from fasttree._export.outcomes import Outcomes, read_outcomes
from fasttree._export.partitions import Region, list_regions
from fasttree._export.subject import Labels, as_model, check_count, list_classes, read_labels, read_tree
from fasttree._export.values import round_number, show_fine_share, show_outputs, show_text
from fasttree._phrases import counted
from fasttree._tree.tree import Tree

# Over a gigabyte of text. A chain has half the square of its depth.
MAX_CONDITIONS = 50_000_000
STOP_NOTE = "# For values that no training row brought to a split:"
GAP_NOTE = "In a column that had no gaps in training, a missing value stops at the split and gets its shares."
BLEND_NOTE = (
    "A row that meets no rule has a missing or new value. It gets a blend of the rules that it could meet."
)


class _Condition(NamedTuple):
    region: Region
    alternatives: list[str]


class _Rule(NamedTuple):
    node: int
    conditions: dict[int, _Condition]  # By column, in the order that the path first tests them.
    is_stop: bool  # Its rows end at a split.


@overload
def export_rules(
    model: BaseDecisionTree | Tree,
    *,
    as_records: Literal[False] = False,
    feature_names: Names | None = None,
    class_names: Names | None = None,
    decimals: int = 4,
    focus: Any = None,
    max_categories: int | None = None,
) -> str: ...
@overload
def export_rules(
    model: BaseDecisionTree | Tree,
    *,
    as_records: Literal[True],
    feature_names: Names | None = None,
    class_names: Names | None = None,
    decimals: int = 4,
    focus: Any = None,
    max_categories: int | None = None,
) -> list[dict[str, Any]]: ...
def export_rules(
    model: BaseDecisionTree | Tree,
    *,
    as_records: bool = False,
    feature_names: Names | None = None,
    class_names: Names | None = None,
    decimals: int = 4,
    focus: Any = None,
    max_categories: int | None = None,
) -> str | list[dict[str, Any]]:
    """An if/then rule for each leaf, with one condition for each column on its path. No row meets two.

    A rule's support is its share of the training weight, and its confidence is its class's share of that.

    Parameters
    ----------
    model : a fitted tree
    as_records : bool
        Return a dict for each rule in place of the text, with the keys "node", "text", "conditions",
        "prediction", "n_rows", "support", "confidence" and, with a focus, "probability". Its conditions are
        complete: they say where missing values go in every column, and list every category.
    feature_names, class_names : list or dict, optional
        Names to use in place of the model's own. With several outputs, `class_names` has one for each.
    decimals : int
        Decimal places for a regressor's values in the text. Thresholds are never rounded.
    focus : one of `classes_`, optional
        Show this class's probability in every rule, in place of the confidence.
    max_categories : int, optional
        Fold a longer list of categories in the text to its first few and a count.

    Notes
    -----
    A condition has the keys "feature", "text", "operator", "values" and "missing", which says whether a
    missing value meets it. The operator is "in" or "not in", with categories as values, or "within", with
    pairs that each mean lower < x <= upper. None is no limit, and times are seconds.

    ID3's rules for rows that stop at a split come last. A row that C4.5 blends meets no rule.
    """
    model = as_model(model)
    tree = read_tree(model, "export_rules")
    _check_size(tree)
    check_count("decimals", decimals)
    if max_categories is not None:
        check_count("max_categories", max_categories)
    labels = read_labels(model, feature_names, class_names)
    classes = list_classes(model) if labels.classes and class_names is None else labels.classes
    outcomes, gapless = read_outcomes(model, focus), find_gapless(tree, model._schema)
    listed = (
        _list_rules(tree, labels)
        if as_records
        else _list_rules(tree, labels, gapless.columns, max_categories)
    )
    rules, chosen = sorted(listed, key=lambda rule: rule.is_stop), tree._decide(outcomes.decision.costs)
    records = (
        _make_record(tree, rule, chosen[rule.node].tolist(), classes, outcomes.focus, decimals)
        for rule in rules
    )
    if as_records:
        return [
            record | {"conditions": [_spell_out(labels, *item) for item in rule.conditions.items()]}
            for rule, record in zip(rules, records, strict=True)
        ]
    lines = [_show_record(record, outcomes, labels) for record in records]
    if n_stops := sum(rule.is_stop for rule in rules):
        lines.insert(-n_stops, STOP_NOTE)
    notes = outcomes.list_notes(labels.classes) + gapless.notes + [BLEND_NOTE] * tree._blends
    if tree.unmatched == "stop" and gapless.columns:
        notes.append(GAP_NOTE)
    return "\n".join([*lines, *(f"# {note}" for note in notes)]) + "\n"


def _check_size(tree: Tree) -> None:
    depths = tree.compute_node_depths()[tree.is_leaf] - 1
    n_used = len(np.unique(tree.feature[~tree.is_leaf]))
    if (n_conditions := int(np.minimum(depths, n_used).sum())) > MAX_CONDITIONS:
        raise ValueError(
            f"The rules would have up to {n_conditions:,} conditions, and export_rules writes at most "
            f"{MAX_CONDITIONS:,}. Prune the tree, or use export_text, which writes each condition once."
        )


def _list_rules(
    tree: Tree, labels: Labels, gapless: Container[int] = (), max_categories: int | None = None
) -> Iterator[_Rule]:
    stack = [_Rule(0, {}, False)]
    while stack:
        node, conditions, is_stop = rule = stack.pop()
        if is_stop or tree.is_leaf[node]:
            yield rule
            continue
        column = int(tree.feature[node])
        for target, region in reversed(list_regions(tree, node, labels.types).items()):
            if column in gapless:
                region = region._replace(has_missing=False)
            if column in conditions:
                region = region.intersect(conditions[column].region)
            words = describe_region(labels.columns[column], labels.types[column], region, max_categories)
            if words and not (target == node and tree.unmatched == "blend"):
                stack.append(_Rule(target, conditions | {column: _Condition(region, words)}, target == node))


def _make_record(
    tree: Tree,
    rule: _Rule,
    chosen: list[int],
    classes: list[list[Any]] | None,
    focus: int | None,
    decimals: int,
) -> dict[str, Any]:
    value, weights = tree.value[rule.node], tree.weighted_n_node_samples
    if classes is None:
        predictions, confidences = value[:, 0].tolist(), [None]
        outcome = f"value = {show_outputs(round_number(number, decimals) for number in predictions)}"
    else:
        predictions = [classes[output][number] for output, number in enumerate(chosen)]
        confidences = [value[place].item() for place in enumerate(chosen)]
        outcome = f"class = {show_outputs(map(show_text, predictions))}"
    tests = [
        f"({' or '.join(words)})" if len(words) > 1 and len(rule.conditions) > 1 else " or ".join(words)
        for _, words in rule.conditions.values()
    ]
    return {
        "node": rule.node,
        "text": f"if {' and '.join(tests) or 'true'} then {outcome}",
        "conditions": [],
        "prediction": predictions if len(predictions) > 1 else predictions[0],
        "n_rows": 0 if rule.is_stop else int(tree.n_node_samples[rule.node]),
        "support": 0.0 if rule.is_stop else float(weights[rule.node] / weights[0]),
        "confidence": confidences if len(confidences) > 1 else confidences[0],
    } | ({} if focus is None else {"probability": value[0, focus].item()})


def _spell_out(labels: Labels, column: int, condition: _Condition) -> dict[str, Any]:
    region, column_type = condition.region, labels.types[column]
    record: dict[str, Any] = {"feature": labels.columns[column], "text": " or ".join(condition.alternatives)}
    if column_type.kind == "category":
        categories = [column_type.levels[code] for code in sorted(region.categories)]
        record |= {"operator": "not in" if region.is_inverted else "in", "values": categories}
    else:
        record |= {"operator": "within", "values": region.list_limits()}
    return record | {"missing": region.has_missing}


def _show_record(record: dict[str, Any], outcomes: Outcomes, labels: Labels) -> str:
    facts = [
        counted(record["n_rows"], "row"),
        f"{outcomes.qualify('support')} {100 * record['support']:.3g}%",
    ]
    if labels.classes is not None and outcomes.focus is not None:
        name = outcomes.name_probability(labels.classes[0][outcomes.focus])
        facts.append(f"{name}: {show_fine_share(record['probability'])}")
    elif (confidence := record["confidence"]) is not None:
        shares = confidence if isinstance(confidence, list) else [confidence]
        facts.append(f"{outcomes.qualify('confidence')} {show_outputs(f'{share:.1%}' for share in shares)}")
    return f"{record['text']}  ({', '.join(facts)})"
