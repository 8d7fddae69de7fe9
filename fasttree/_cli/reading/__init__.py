"""From a file, as people save or type it, to a polars frame of typed columns."""
