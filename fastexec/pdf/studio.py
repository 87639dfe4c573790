"""What a worker process does with a step, and what it keeps from one to the next."""

import os
import pickle
import time
from typing import Any

from fastexec import CancellationToken
from fastexec.pdf.drawing.document import Drawing
from fastexec.pdf.drawing.shelf import Shelf
from fastexec.pdf.encoding import Encoder
from fastexec.pdf.errors import OutputError, RenderError
from fastexec.pdf.output import dooms_every_write, image_name, text_name, write_whole
from fastexec.pdf.page import DocumentInfo, Page
from fastexec.pdf.raster import Canvas
from fastexec.pdf.records import Record
from fastexec.pdf.steps import Action, Step


class Studio:
    def __init__(self) -> None:
        # Once glibc has freed so large a block, it keeps smaller ones, and so saves page faults.
        bytes(31 << 20)
        self._shelf = Shelf()
        self._canvas = Canvas()
        self._encoder = Encoder(self._canvas)

    def perform(self, token: CancellationToken, step: Step) -> object:
        began = time.monotonic()
        document = self._shelf.open(step.document, step.options)
        if step.action is Action.COUNT:
            return document.page_count
        if step.action is Action.MEASURE:
            return DocumentInfo(document.page_count, document.page_sizes())
        assert step.page is not None
        drawing = document.draw(step.page, step.options, self._canvas, token)
        if step.action is Action.DRAW:
            return self._page(step, step.page, drawing)
        try:
            output, size = self._write(token, step, step.page, drawing)
        except OSError as error:
            kind = OutputError if dooms_every_write(error) else RenderError
            cause = f"cannot write to {os.path.join(step.folder, step.name)}: {error.strerror}"
            raise kind(step.document.label, step.page, cause) from None
        seconds = round(time.monotonic() - began, 4)
        facts = (*drawing.geometry, seconds, drawing.warnings)
        return Record(step.document.label, step.page, "done", output, size, *facts)

    def _page(self, step: Step, number: int, drawing: Drawing) -> Page:
        appearance = step.options.appearance
        mode = self._encoder.mode(appearance)
        data: Any
        if appearance.format is None:
            data = pickle.PickleBuffer(self._encoder.pixels(mode))  # it arrives as a bytearray
        else:
            data = b"".join(self._encoder.encode(appearance, mode, drawing.geometry.scale))
        geometry, text, warnings = drawing
        return Page(number, geometry, mode, appearance.format, data, text, warnings)

    def _write(
        self, token: CancellationToken, step: Step, number: int, drawing: Drawing
    ) -> tuple[str, int]:
        appearance = step.options.appearance
        if drawing.text is not None:
            path = os.path.join(step.folder, step.name, text_name(number))
            write_whole(path, [drawing.text.encode()], token)
        output = os.path.join(step.name, image_name(number, appearance.format))
        mode = self._encoder.mode(appearance)
        pieces = self._encoder.encode(appearance, mode, drawing.geometry.scale)
        return output, write_whole(os.path.join(step.folder, output), pieces, token)
