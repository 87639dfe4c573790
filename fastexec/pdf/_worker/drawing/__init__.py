"""Everything that calls PDFium. Only worker processes import it.

PDFium allows one call at a time per process, even on different documents.
"""
