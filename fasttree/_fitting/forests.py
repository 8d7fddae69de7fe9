"""The second half of a forest's fit: draw rows, grow the trees, and send the rows down them again."""

import math
import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._data.costs import read_costs
from fasttree._data.reading.tables import categorical_positions, name_column, read_table
from fasttree._data.schema import Schema, Table
from fasttree._fitting.parameters import Parameters
from fasttree._fitting.scores import name_classes, r_squared
from fasttree._fitting.training import Training, TrainingData, bin_data, check_unchanged, read_data
from fasttree._forest.forest import Forest
from fasttree._forest.growth import Plan, grow_forest
from fasttree._forest.honesty import Honesty, to_share
from fasttree._forest.out_of_bag import explains_trees, permute_out_of_bag, predict_out_of_bag
from fasttree._forest.quantiles import calibrate, collect_targets
from fasttree._forest.sampling import Sampler, plan_bootstrap
from fasttree._kernels.forest.sampling import seed_of_tree
from fasttree._tree.decision import Decision

SAME_COLUMNS = "warm_start needs X to have the columns and categories of the earlier fit"


class ForestFit(NamedTuple):
    """What a fit gives. Under warm_start, the next one is given it as `earlier`."""

    described: dict[str, Any]  # The attributes that tell of the table and the target.
    forest: Forest
    # None if the rows were drawn on several machines or, under warm_start, not all alike.
    sampler: Sampler | None
    seed: int
    studied: dict[str, Any]  # What `study_forest` found.


def fit_forest(
    parameters: Parameters, X: Any, y: Any, sample_weight: Any, earlier: ForestFit | None
) -> ForestFit:
    read = read_table if earlier is None else partial(_read_as_before, earlier)
    data = read_data(parameters, X, y, sample_weight, read)
    data = continue_from(earlier, data)
    sampler, forest = make_sampler(data), None if earlier is None else earlier.forest
    common_sampler = find_common_sampler(data, sampler, forest)
    training = bin_data(data)
    training.check_room(sampler.n_draws or training.table.n_rows)
    plan, seeds = plan_forest(data, training, sampler), list_seeds(training, forest)
    forest = grow_forest(plan, seeds, forest, parameters.n_jobs, bool(parameters.verbose))
    studied = study_forest(data, plan, forest)
    check_unchanged(X)
    return ForestFit(training.describe(), forest, common_sampler, training.seed, studied)


def make_sampler(data: TrainingData) -> Sampler:
    if data.parameters.bootstrap:
        return plan_bootstrap(data.target, data.weights, data.parameters.max_samples)
    return Sampler(data.table.n_rows, None, None)


def plan_forest(data: TrainingData, training: Training, sampler: Sampler) -> Plan:
    share = to_share(training.parameters.honest)
    return Plan(
        training.table,
        training.target,
        training.weights,
        training.kept,
        sampler,
        training.parameters.balances_samples,
        training.params_for,
        float(training.parameters.ccp_alpha),
        Honesty(share, data.table) if share else None,
    )


def list_seeds(training: Training, earlier: Forest | None) -> list[int]:
    numbers = range(0 if earlier is None else len(earlier.members), training.parameters.n_estimators)
    return [seed_of_tree(training.seed, number) for number in numbers]


def list_studies(parameters: Parameters) -> list[str]:
    """The options in force that send all rows down the finished trees."""
    return [name for name in ("oob_score", "oob_importance", "quantiles") if getattr(parameters, name)]


def study_forest(data: TrainingData, plan: Plan, forest: Forest) -> dict[str, Any]:
    """The fitted attributes that those options ask for."""
    parameters, table, _, target, weights = data
    n_jobs, found = parameters.n_jobs, dict[str, Any]()
    decision = Decision(costs=read_costs(parameters.costs, target.classes))
    if parameters.quantiles:
        calibration = calibrate(
            forest, plan, table, target, weights, parameters.max_samples, n_jobs, bool(parameters.verbose)
        )
        kept = collect_targets(forest, table, target.values[:, 0], weights, n_jobs)
        found["_leaf_targets"] = replace(kept, calibration=calibration)
    if parameters.oob_score:
        found |= _score_out_of_bag(data, plan.sampler, forest, decision)
    if parameters.oob_importance:
        rises = permute_out_of_bag(forest, plan.sampler, table, target.values, weights, decision, n_jobs)
        found["oob_importances_"] = rises
    return found


def _score_out_of_bag(
    data: TrainingData, sampler: Sampler, forest: Forest, decision: Decision
) -> dict[str, Any]:
    values, has_votes = predict_out_of_bag(forest, sampler, data.table, data.parameters.n_jobs)
    if n_lacking := np.count_nonzero(~has_votes):
        warnings.warn(
            f"Some inputs do not have OOB scores: {n_lacking} row(s) were drawn for every tree. They "
            "are NaN, and are not scored. Raise n_estimators to score them too.",
            stacklevel=5,
        )
    metric, classes, is_single = data.parameters.oob_score, data.target.classes, values.shape[1] == 1
    truth = data.target.values[has_votes]
    if classes is None:
        found = {"oob_prediction_": values[:, 0, 0] if is_single else values[:, :, 0]}
        predicted: NDArray[Any] = values[has_votes, :, 0]
    else:
        found = {"oob_decision_function_": values[:, 0] if is_single else values.transpose(0, 2, 1)}
        predicted = decision.choose(values[has_votes])

    if not len(truth) or (data.parameters.is_custom and not callable(metric)):
        score = math.nan
    elif callable(metric) and classes is None:
        score = metric(*(own[:, 0] if own.shape[1] == 1 else own for own in (truth, predicted)))
    elif callable(metric) and classes is not None:
        score = metric(name_classes(classes, truth), name_classes(classes, predicted))
    elif classes is None:
        score = r_squared(truth, truth - predicted, None)
    else:
        score = float((predicted == truth).all(axis=1).mean())
    return {"oob_score_": score, **found}


def continue_from(earlier: ForestFit | None, data: TrainingData) -> TrainingData:
    """Check that more trees can join the earlier ones, and give the data with the seed for them."""
    if earlier is None:
        return data
    parameters, n_trees, described = data.parameters, len(earlier.forest.members), earlier.described
    if parameters.n_estimators < n_trees:
        raise ValueError(
            f"n_estimators={parameters.n_estimators} is below the {n_trees} trees that warm_start keeps."
        )
    _check_same_columns(data.table.schema, described["_schema"])
    classes = described.get("classes_", [])
    known = [classes] if isinstance(classes, np.ndarray) else classes
    has_same_width = parameters.is_custom or data.target.values.shape[1] == described["n_outputs_"]
    if not has_same_width or not all(map(np.array_equal, known, data.target.classes or ())):
        raise ValueError("warm_start needs y to have the outputs and classes of the earlier fit.")
    if earlier.sampler is None:
        _refuse_studies(parameters)
    if parameters.n_estimators == n_trees:
        warnings.warn("Warm-start fitting without increasing n_estimators adds no trees.", stacklevel=4)
    if isinstance(parameters.random_state, int | Integral):
        return data
    # A generator has moved on since the first trees. Their seed makes the forest that one fit would.
    return data._replace(parameters=parameters._replace(random_state=earlier.seed))


def find_common_sampler(data: TrainingData, sampler: Sampler, earlier: Forest | None) -> Sampler | None:
    """The sampler, if it also tells which of these rows the earlier trees were grown on."""
    if earlier is None:
        return sampler
    parameters = data.parameters.with_functions(data.target, data.weights)
    if parameters.count_outputs(data.target) != len(earlier.n_classes):
        raise ValueError("warm_start needs the Criterion's value to have the outputs of the earlier fit.")
    share, n_jobs = to_share(parameters.honest), parameters.n_jobs
    if explains_trees(sampler, share, earlier, data.table, data.weights, n_jobs):
        return sampler
    _refuse_studies(data.parameters)
    return None


def _refuse_studies(parameters: Parameters) -> None:
    if names := list_studies(parameters):
        raise ValueError(
            f"With {names[0]}, warm_start needs the rows of the earlier fits, in the same order and "
            "with the same weights, bootstrap, max_samples and honest. Fit afresh, or turn it off."
        )


def _read_as_before(earlier: ForestFit, X: Any, categorical_features: Any) -> Table:
    """Categories that the earlier trees split by subsets stay such."""
    table = read_table(X, categorical_features)
    if not (columns := _find_reinterpreted(table.schema, earlier.described["_schema"])):
        return table
    columns |= categorical_positions(categorical_features, table.schema.names, len(table.schema.types))
    return read_table(X, sorted(columns))


def _find_reinterpreted(schema: Schema, earlier: Schema) -> set[int]:
    """The columns that were categories without an order, and now have one or are read as numbers."""
    pairs = enumerate(zip(schema.types, earlier.types, strict=False))
    return {
        column
        for column, (now, then) in pairs
        if then.is_nominal and not then.is_ordered and (now.is_ordered or now.is_text)
    }


def _check_same_columns(schema: Schema, earlier: Schema) -> None:
    if (len(schema.types), schema.names) != (len(earlier.types), earlier.names):
        raise ValueError(f"{SAME_COLUMNS}, in the same order.")
    for column, (now, then) in enumerate(zip(schema.types, earlier.types, strict=True)):
        is_zone_unknown = then.kind == "category" and then.time_zone is None  # As in format 1.
        if then == (replace(now, time_zone=None) if is_zone_unknown else now):
            continue
        remedy = (
            "It had categories without an order, so list it in categorical_features."
            if column in _find_reinterpreted(schema, earlier)
            else "Give it the type and categories that it had, or fit afresh."
        )
        raise ValueError(f"{name_column(column, schema.names)} has changed, and {SAME_COLUMNS}. {remedy}")
