"""Any container as columns, and columns as a `Table`. Start with `tables.py`."""
