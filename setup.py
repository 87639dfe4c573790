"""Builds the compiled modules. Everything else is in pyproject.toml."""

from Cython.Build import cythonize
from setuptools import Extension, setup

MODULES = [
    "fastexec._core.engine",
    "fastexec._process.channel",
    "fastexec._process.descriptors",
    "fastexec._process.plain",
    "fastexec.pdf.drawing.survey",
    "fastexec.pdf.raster",
]

DIRECTIVES = {
    "language_level": 3,
    "freethreading_compatible": True,
    "auto_pickle": False,
    "cdivision": True,
}

setup(
    ext_modules=cythonize(
        [
            Extension(
                name,
                [name.replace(".", "/") + ".pyx"],
                extra_compile_args=["-O3", "-g0", "-fno-plt"],
            )
            for name in MODULES
        ],
        compiler_directives=DIRECTIVES,
        build_dir="build/cython",
    )
)
