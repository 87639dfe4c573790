"""What runs in a worker process: the only code that loads PDFium."""
