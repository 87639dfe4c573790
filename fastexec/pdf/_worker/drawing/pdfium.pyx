"""PDFium's documents and pages. Its calls are made directly, and the long ones without the GIL."""

cimport cython
from cpython.buffer cimport PyBUF_WRITE, PyBuffer_FillInfo
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.unicode cimport Py_UNICODE_ISSPACE
from libc.math cimport ceil, fabs, floor
from libc.stdint cimport uint32_t, uintptr_t
from libc.string cimport memcpy
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym

from fastexec.cancellation cimport CancelFlag, flag_of, is_cancelled

import os

from fastexec.pdf._versions import pdfium_file

include "binding/api.pyx"
include "binding/library.pyx"
include "binding/documents.pyx"
include "binding/surfaces.pyx"
include "binding/pages.pyx"
include "binding/placement.pyx"
include "binding/objects.pyx"
include "binding/words.pyx"
