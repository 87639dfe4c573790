"""Reading a document's objects with pikepdf, for all that PDFium's API hides."""
