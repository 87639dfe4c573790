"""PDFium's version, which a run records."""

import importlib.util
import json
import os


def pdfium_version() -> str:
    """Of this machine's PDFium, which this does not load."""
    spec = importlib.util.find_spec("pypdfium2_raw")
    assert spec is not None
    assert spec.origin is not None
    with open(os.path.join(os.path.dirname(spec.origin), "version.json"), "rb") as file:
        version = json.load(file)
    return ".".join(str(version[part]) for part in ("major", "minor", "build", "patch"))
