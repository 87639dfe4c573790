"""Drawing the common kinds of image ourselves, which is faster than leaving them to PDFium."""
