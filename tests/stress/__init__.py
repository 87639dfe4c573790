"""Random operations in bulk, with every task accounted for."""
