"""Tables that come in parts: batches, mapped arrays, Parquet files, and Dask's partitions."""
