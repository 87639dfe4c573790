"""Builds the compiled modules. Everything else is in pyproject.toml."""

import os
import platform

from Cython.Build import cythonize
from setuptools import Extension, setup

MODULES = [
    "fastexec._core.engine",
    "fastexec._process.channel",
    "fastexec._process.descriptors",
    "fastexec._process.killing",
    "fastexec._process.plain",
    "fastexec.pdf._storage.syncfs",
    "fastexec.pdf._worker.allocator",
    "fastexec.pdf._worker.drawing.pdfium",
    "fastexec.pdf._worker.images.fax",
    "fastexec.pdf._worker.pixels.raster",
    "fastexec.pdf._worker.reading.scanning",
]

DIRECTIVES = {
    "language_level": 3,
    "freethreading_compatible": True,
    "auto_pickle": False,
    "cdivision": True,
}

DEBUG = os.environ.get("FASTEXEC_DEBUG") == "1"
FLAGS = ["-DFASTEXEC_DEBUG", "-Og", "-g1"] if DEBUG else ["-O3", "-g0", "-fno-plt"]
if platform.machine() == "x86_64":
    # The generic tuning clears small arrays with `rep stos`, which slows a submit by 5%.
    FLAGS.append("-mtune=icelake-server")

setup(
    ext_modules=cythonize(
        [
            Extension(name, [name.replace(".", "/") + ".pyx"], extra_compile_args=FLAGS)
            for name in MODULES
        ],
        compiler_directives=DIRECTIVES,
        build_dir="build/cython",
    )
)
