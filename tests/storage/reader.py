"""Read a model file and predict from it as docs/model-format.md says, with nothing of fasttree's."""

import datetime as dt
import hashlib
import json
import math
import struct
from itertools import islice
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np


def read_file(content):
    signature, version, size, header_size = struct.unpack_from("<8sIQQ", content)
    assert (signature, version, size) == (b"\x89FTREE\r\n", 2, len(content))
    assert hashlib.sha256(content[:-32]).digest() == content[-32:]
    data = content[28 + header_size : -32]
    return json.loads(content[28 : 28 + header_size], object_hook=lambda fields: read_value(fields, data))


def read_value(fields, data):
    match fields.get("$"):
        case "array" | "scalar":
            return read_array(fields, data).reshape(fields["shape"])[()]
        case "float":
            return float(fields["text"])
        case "date" | "datetime" | "time":
            return getattr(dt, fields["$"]).fromisoformat(fields["text"])
        case "timedelta":
            return dt.timedelta(*fields["items"])
    return fields  # The other types occur only in parameters.


def read_array(fields, data):
    if "items" in fields:
        return np.array(fields["items"], object)
    is_text, count = fields["dtype"] == "unicode", math.prod(fields["shape"]) * fields.get("width", 1)
    dtype, start = np.dtype("uint32" if is_text else fields["dtype"]).newbyteorder("<"), fields["offset"]
    if fields["coding"] == "plain":
        elements = np.frombuffer(data, dtype, count, start)
    else:
        table, width = np.frombuffer(data, dtype, fields.get("entries", 0), start), fields["bits"]
        bits = np.unpackbits(np.frombuffer(data[start + table.nbytes :], np.uint8), bitorder="little")
        numbers = bits[: count * width].reshape(count, width) @ (1 << np.arange(width, dtype=np.int64))
        elements = table[numbers] if fields["coding"] == "table" else numbers.astype(dtype)
    return elements.view(f"<U{fields['width']}") if is_text else elements


def read_trees(trees, n_classes):
    """Each tree as a list of nodes."""
    vectors = {key: iter(value.tolist()) for key, value in trees.items() if isinstance(value, np.ndarray)}

    def take(name):
        return next(vectors[name])

    def take_sparse(name, n):
        marks = list(islice(vectors[f"{name}_marks"], math.ceil(n / 8)))
        return np.array([take(name) if marks[i // 8] >> i % 8 & 1 else 0 for i in range(n)], float)

    def take_levels():
        return list(islice(vectors["levels"], take("n_levels")))

    found, width = [], len(n_classes) * int(max(n_classes))
    for n_nodes in trees["n_nodes"].tolist():
        nodes, path = [SimpleNamespace(number=i, children=[]) for i in range(n_nodes)], []
        for node in nodes:
            if trees["form"] == "two_way":
                if path:
                    path[-1].children.append(node)
                    del path[len(path) - (len(path[-1].children) == 2) :]
                path += [node] * take("is_split")
            else:
                path[take("depth") :] = [node]
                if node.number:
                    path[-2].children.append(node)
                    node.lower, node.upper, node.levels = take("lower"), take("upper"), take_levels()
                    node.takes_missing = take("takes_missing")
        for node in nodes:
            if node.children:
                node.feature = take("feature")
                if trees["form"] == "two_way":
                    node.threshold, node.missing_left = take("threshold"), take("missing_left")
                    node.levels = take_levels() if math.isnan(node.threshold) else None
                if trees["split_figures"] != "stored":
                    continue
                node.value = take_sparse("split_value", width)
            elif trees["second_share"]:
                node.value = np.array([1, 0]) + take_sparse("leaf_value", 1) * [-1, 1]
            else:
                node.value = take_sparse("leaf_value", width)
            node.n_rows, node.weight = take("n_rows"), take("weight")
            (node.impurity,) = take_sparse("impurity", 1)
        for node in reversed(nodes):
            if not hasattr(node, "value"):
                work_out_figures(node, trees["split_figures"], len(n_classes))
        found.append(nodes)
    return found


def work_out_figures(split, rule, n_outputs):
    def term(c, s):
        if rule == "squares":
            return (c - s) ** 2
        return (c * math.log(c / s) - c + s if c else s) / (math.log(2) if rule == "entropy" else 1)

    children, weights = split.children, [child.weight for child in split.children]
    split.n_rows, split.weight = sum(child.n_rows for child in children), sum(weights)
    split.value = np.average([child.value for child in children], 0, weights)
    parts = [child.impurity + sum(map(term, child.value, split.value)) / n_outputs for child in children]
    split.impurity = np.average(parts, 0, weights)


def read_row(columns, values):
    """From Python's values, None where missing, to those that trees test."""
    row, levels = [], iter(columns["levels"])
    for kind, traits, value in zip(columns["kinds"], columns["traits"], values, strict=True):
        known = next(levels) if kind == 6 else None
        if value is None or traits & 8 or (traits & 2 and value not in known):
            value = math.nan
        elif kind == 6:
            value = known.index(value) if value in known else -1
        elif kind == 2:
            value = (value - dt.date(1970, 1, 1)).total_seconds()
        elif kind == 3:
            value = value.replace(tzinfo=value.tzinfo or dt.UTC).timestamp()
        elif kind == 4:
            value = (dt.datetime.combine(dt.date.min, value) - dt.datetime.min).total_seconds()
        elif kind == 5:
            value = value.total_seconds()
        row.append(float(value))
    return row


def takes(branch, x):
    if math.isnan(x):
        return branch.takes_missing
    if branch.lower > branch.upper:
        return x > branch.lower or x <= branch.upper
    return x in branch.levels or (x <= branch.upper and not x <= branch.lower)


def find_ends(root, trees, row):
    """The nodes that a row ends in, each with the row's share in it."""
    waiting = [(root, 1.0)]
    while waiting:
        node, share = waiting.pop()
        x = row[node.feature] if node.children else None
        if x is None:
            yield node, share
        elif trees["form"] == "two_way":
            by_missing = node.levels is not None or math.isnan(x)
            is_left = node.missing_left != (x in (node.levels or [])) if by_missing else x <= node.threshold
            waiting.append((node.children[not is_left], share))
        elif taken := [child for child in node.children if takes(child, x)]:
            waiting.append((*taken, share))
        elif trees["unmatched"] == "missing":
            waiting.append((*[child for child in node.children if child.takes_missing], share))
        elif trees["unmatched"] == "stop":
            yield node, share
        else:
            total = sum(child.weight for child in node.children)
            waiting += [(child, share * child.weight / total) for child in node.children if child.weight]


class Model:
    def __init__(self, content):
        description = read_file(content)
        self.fit = fit = description["fit"]
        self.costs = description["parameters"].get("costs")
        groups = [fit["tree"]] if "tree" in fit else [batch["trees"] for batch in fit["forest"]["batches"]]
        self.n_classes, self.class_order = fit["target"]["n_classes"], groups[0].get("class_order")
        self.trees = [(nodes, group) for group in groups for nodes in read_trees(group, self.n_classes)]

    def find_ends(self, values):
        row = read_row(self.fit["columns"], values)
        return [list(find_ends(nodes[0], group, row)) for nodes, group in self.trees]

    def answer(self, values):
        """For each output, its classes' shares or its one number."""
        answers = [sum(node.value * share for node, share in ends) for ends in self.find_ends(values)]
        mean = (sum(answers) / len(answers)).reshape(len(self.n_classes), -1)
        return [output[:n] for output, n in zip(mean, self.n_classes, strict=True)]

    def classify(self, values):
        labels = []
        for shares, classes in zip(self.answer(values), self.fit["target"]["classes"], strict=True):
            if self.costs is not None:
                labels.append(classes[self.find_cheapest(shares, classes)])
                continue
            best = shares.argmax() if self.class_order is None else self.class_order[0]
            for number in [] if self.class_order is None else self.class_order:
                best = number if shares[number] - shares[best] > 1e-6 else best
            labels.append(classes[best])
        return labels

    def find_cheapest(self, shares, classes):
        costs = self.costs
        if isinstance(costs, dict):
            costs = [
                [costs.get((truth, answer), int(truth != answer)) for answer in classes] for truth in classes
            ]
        risks = shares @ (costs - np.min(costs, axis=1, keepdims=True))
        order = range(len(classes)) if self.class_order is None else self.class_order
        return next(number for number in order if risks[number] <= risks.min() * (1 + 1e-9))

    def find_quantile(self, values, q):
        kept = self.fit["forest"]["quantiles"]
        if (calibration := kept.get("calibration")) is None:
            return self.find_raw_quantile(values, q)

        def raw(score):
            return self.find_raw_quantile(values, NormalDist().cdf(score))

        score = np.interp(q, calibration["levels"], calibration["scores"])
        below = min(max(np.floor(4 * score) / 4, -2.5), 2.25)
        between = raw(below) + (raw(below + 0.25) - raw(below)) * 4 * (score - below)
        slope = calibration["least_slope"] + (raw(1.25) - raw(-1.25)) / 8
        return np.clip(between + slope * score, kept["targets"][0], kept["targets"][-1])

    def find_raw_quantile(self, values, q):
        kept = self.fit["forest"]["quantiles"]
        ends = np.array([[node.number] for ((node, _),) in self.find_ends(values)])
        shares = (kept["leaves"].reshape(len(ends), -1) == ends) * (
            1 if kept["weights"] is None else kept["weights"]
        )
        running = (shares / shares.sum(axis=1, keepdims=True)).sum(axis=0).cumsum()
        return kept["targets"][np.argmax(running >= q * running[-1] * (1 - 1e-12))]
