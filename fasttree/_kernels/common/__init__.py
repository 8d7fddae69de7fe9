"""What every kernel uses: memory, threads, sorting, seeds and vector lanes."""
