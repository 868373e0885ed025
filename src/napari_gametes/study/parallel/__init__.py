"""Run work in this process, on this machine's cores, or on a dask cluster."""
