"""The compiled executor, checked step by step against a model of its contract."""
