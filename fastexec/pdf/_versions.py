"""Where this machine's PDFium is, and its version. Neither loads it."""

import importlib.util
import json
import os


def pdfium_file(name: str) -> str:
    spec = importlib.util.find_spec("pypdfium2_raw")
    assert spec is not None
    assert spec.origin is not None
    return os.path.join(os.path.dirname(spec.origin), name)


def pdfium_version() -> str:
    with open(pdfium_file("version.json"), "rb") as file:
        version = json.load(file)
    return ".".join(str(version[part]) for part in ("major", "minor", "build", "patch"))
