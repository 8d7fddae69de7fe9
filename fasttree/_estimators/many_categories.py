"""The warning of ID3 and C4.5, whose textbook scores favour a column for having many categories."""

import warnings
from dataclasses import dataclass, field

from fasttree._estimators.training import Training
from fasttree._growth.c45 import MANY_VALUES_PER_ROW

# More than a list of states or of weeks has.
MANY_CATEGORIES = 64
# With fewer than this, a column is not taken for an id however short the table is.
MIN_ID_CATEGORIES = 10


@dataclass(frozen=True)
class WatchedTraining(Training):
    # The columns that won a split of the tree on all rows, even one that was pruned: it displaced others.
    winners: set[int] = field(default_factory=set, kw_only=True)

    def warn_of_many_categories(self) -> None:
        schema = self.table.schema
        too_many = min(MANY_CATEGORIES, max(MIN_ID_CATEGORIES, MANY_VALUES_PER_ROW * self.table.n_rows))
        for column in sorted(self.winners):
            if schema.types[column].kind == "category" and len(schema.types[column].levels) >= too_many:
                # It gives no counts, so that the fits of a cross-validation repeat one message.
                warnings.warn(
                    f"Column {schema.name(column)!r} won a split, but has so many categories that it could "
                    "do so by chance, as an id does. Drop it, or use a CART tree, which allows for that.",
                    stacklevel=4,
                )
