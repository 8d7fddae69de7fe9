"""A damaged file gives a result or a message. Any other exception, or a hang, fails the test.

FASTTREE_FUZZ_TRIALS and FASTTREE_FUZZ_SEED work as in tests/storage/test_fuzz.py. Four trials make a mutant.
"""

import os
import random
import re

import pytest

ROWS = [
    (
        f"{n * 1.25}",
        f"{n}.234,5",
        f"{n + 5}/02/2024",
        f"2024-01-{n + 10} 0{n % 10}:30:00",
        f"{n}:15",
        "ab"[n % 2],
    )
    for n in range(1, 13)
]
NAMES = ("size", "price", "day", "stamp", "clock", "label")
ARFF_HEAD = """% A comment
@relation r
@attribute size numeric
@attribute 'a note' string
@attribute day date "dd/MM/yyyy"
@attribute label {a,b}
@data
"""
SAMPLES = {
    "plain.csv": "".join(",".join(f'"{c}"' if "," in c else c for c in row) + "\n" for row in [NAMES, *ROWS]),
    "export.csv": "Sales\r\n\r\n"
    + "".join(";".join(row) + ";\r\n" for row in [NAMES, *ROWS])
    + "Total;9\r\n",
    "headless.tsv": "".join("\t".join(row) + "\n" for row in ROWS),
    "weka.arff": ARFF_HEAD
    + "".join(f"{row[0]},'x y',{row[2]},{row[-1]}\n" for row in ROWS)
    + "{0 1, 2 01/01/2024, 3 b}\n",
    "from_r.txt": " ".join(f'"{name}"' for name in NAMES)
    + "\n"
    + "".join(f'"{n}" ' + " ".join(f'"{cell}"' for cell in row) + "\n" for n, row in enumerate(ROWS, 1)),
    "words.svm": "".join(f"{'+-'[n % 2]}1 {n % 3 + 1}:{n / 4} 7:1e-{n} # row\n" for n in range(12)),
}
PIECES = [
    *"\"',;\t|\n\r \0\\%{}?@^$*-+.:/eT09\ufeff\u2028\u0663\uff11\xb2\xe9\u20ac",
    *["", '""', "\n\n", "NA", "inf", "1e999", "9" * 25, "0000", "99999", "Feb", "PM", "+25:00", "Z", "true"],
    *["@data", "@attribute", "date", "relational", "yyyy", "HH", "size", "label", "column_1", "Total"],
    *["#", "qid:", "qid:3", "0:", ":1", "{2}", '\\"', "nan"],
]
N_MUTANTS = int(os.environ.get("FASTTREE_FUZZ_TRIALS", 120)) // 4
SEED = os.environ.get("FASTTREE_FUZZ_SEED", "")


def mutate(text, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        parts = re.split(chance.choice([r"(?<=\n)", r"(?<=[,;\t\n])|(?=[,;\t\n])", r"\b", ""]), text)
        at, piece = chance.randrange(len(parts)), chance.choice(PIECES)
        text = chance.choice(
            [
                "".join([*parts[:at], piece, *parts[at + 1 :]]),
                "".join([*parts[:at], piece, *parts[at:]]),
                "".join([*parts[:at], chance.choice(parts), *parts[at:]]),
                "".join(parts[:at] if chance.random() < 0.5 else parts[at:]),
                text.replace(parts[at] or ",", piece),
            ]
        )
    return text


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files(fasttree_command, write, model_of, name):
    chance, codes = random.Random(name + SEED), set()
    target = ["--target", "label" if name.endswith(".svm") else -1]
    model = model_of(write(SAMPLES[name], name), *target)
    for _ in range(N_MUTANTS):
        text = mutate(SAMPLES[name], chance)
        path = write(text, name)
        training = chance.choice([["--max-depth", 3], ["--trace"], ["--costs", "a=3"], []])
        for command in (
            ["train", path, *target, *training],
            ["evaluate", model, path],
            ["predict", model, path, "--shap"],
        ):
            outcome = fasttree_command(*command)
            codes.add(outcome.code)
            assert outcome.out if outcome.code == 0 else "fasttree: error: " in outcome.err, text
    assert codes == {0, 1}
