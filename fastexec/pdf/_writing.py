"""Writing a drawn page's files, in whichever process does that."""

import fastexec
from fastexec.pdf._protocol import UnwrittenPage, WritePage
from fastexec.pdf._storage.naming import page_file_name
from fastexec.pdf._storage.sinks import NewFile, as_render_errors
from fastexec.pdf.results import OutputFile, Record


def write_page(request: WritePage, page: UnwrittenPage) -> Record:
    """The page's record, with its files. Raises RenderError."""
    sink, place, foreign, _ = request.to
    names = {kind: page_file_name(request.page, kind) for kind in page.contents}
    files = [
        NewFile(place.path(name), page.contents[kind], name in foreign)
        for kind, name in names.items()
    ]
    where = request.source.name, request.page
    with as_render_errors(sink, place.shown, where, request.options.name_of("overwrite")):
        written = zip(names, files, sink.write(place, files, fastexec.current_token()), strict=True)
    made = [OutputFile.of(kind, file.path, *facts) for kind, file, facts in written]
    return page.record.with_files(made, request.options.image.format)
