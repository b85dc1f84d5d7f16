"""Script evaluations on a Dask cluster, whose workers share no files with the run."""
