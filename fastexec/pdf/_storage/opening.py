"""From what a caller names as the output to a sink."""

from fastexec.pdf import _urls
from fastexec.pdf._options import checks
from fastexec.pdf._storage.folder_sink import FolderSink
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf.options import Path
lazy from fastexec.pdf._storage.remote_sink import RemoteSink


def sink_of(output: Path) -> Sink:
    """Raises TypeError or ValueError."""
    root = checks.output_folder(output)
    return RemoteSink(root) if _urls.is_url(root) else FolderSink(root)
