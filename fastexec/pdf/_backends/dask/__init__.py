"""Running requests on Dask distributed, which does all the scheduling, transport and recovery."""
