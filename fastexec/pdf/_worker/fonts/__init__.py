"""The fonts that can stand in for those that a document does not embed."""
