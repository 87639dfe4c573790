"""What to render and how. Each option is checked here, for Python and the command alike."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Annotated, Any, NamedTuple, TypeVar

from fastexec.pdf._options import checks
from fastexec.pdf._options.checks import Passwords
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf.errors import RenderError

EXTENSIONS = {"png": "png", "jpeg": "jpg", "webp": "webp", "tiff": "tif", "ppm": "ppm"}

is_command = ContextVar("is_command", default=False)
"""Whether messages are for the command's user, who knows the options by their flags."""

_DEFAULT_DPI = 150.0
_DEFAULT_QUALITY = 90
_LOSSY = ("jpeg", "webp")
_OPAQUE = ("jpeg", "ppm")
_format = checks.one_of(*EXTENSIONS, jpg="jpeg", tif="tiff")
_color = checks.one_of("auto", "rgb", "gray", "rgba", grey="gray")


class Rule(NamedTuple):
    """How an option is checked, and how the command shows it. A switch has no placeholder."""

    help: str
    check: Callable[[Any], Any] = checks.flag
    placeholder: str | None = None
    repeats: bool = False


class ImageOptions(NamedTuple):
    """The options that decide an image's bytes."""

    dpi: Annotated[float | None, Rule("resolution (default: 150)", checks.positive_number, "N")] = (
        None
    )
    size: Annotated[tuple[int, int] | None, Rule("fit into this box", checks.box, "WxH")] = None
    max_side: Annotated[int | None, Rule("shrink pages that exceed it", checks.count, "PX")] = None
    format: Annotated[str | None, Rule("png (default), jpeg, webp, tiff, ppm", _format, "NAME")] = (
        None
    )
    quality: Annotated[int | None, Rule("of jpeg, webp (default: 90)", checks.percentage, "N")] = (
        None
    )
    color: Annotated[str, Rule("auto (default), rgb, gray, rgba", _color, "MODE")] = "rgb"
    rotate: Annotated[int, Rule("turn clockwise", checks.quarter_turn, "DEGREES")] = 0
    annotations: Annotated[bool, Rule("leave annotations out")] = True
    forms: Annotated[bool, Rule("leave form fields out")] = True
    font_dir: Annotated[tuple[str, ...], Rule("more fonts", checks.folders, "DIR", True)] = ()
    draft: Annotated[bool, Rule("turn anti-aliasing off, for speed")] = False
    exact: Annotated[bool, Rule("leave all images to PDFium")] = False


class DocumentOptions(NamedTuple):
    """The options that decide what is done with a document."""

    pages: Annotated[PageSelection, Rule("such as 1-3,7,10-", PageSelection.of, "RANGES")] = (
        PageSelection()
    )
    text: Annotated[bool, Rule("also write each page's text")] = False
    password: Annotated[Passwords, Rule("one to try", Passwords, "TEXT", True)] = Passwords()
    timeout: Annotated[float | None, Rule("a page (default: 60)", checks.time_limit, "SECONDS")] = (
        60.0
    )


class OutputOptions(NamedTuple):
    """The options for an output folder."""

    root: Annotated[str | None, Rule("name outputs by paths below it", checks.folder, "DIR")] = None
    overwrite: Annotated[bool, Rule("replace pages that are not this source's")] = False
    skip_failed: Annotated[bool, Rule("do not retry what has failed before")] = False


class WorkerOptions(NamedTuple):
    """The options of a Renderer."""

    workers: Annotated[int | None, Rule("default: the usable CPUs", checks.count, "N")] = None
    memory_limit: Annotated[int | None, Rule("a worker, as 2G", checks.byte_count, "SIZE")] = None
    scheduler: Annotated[str | None, Rule("run on this Dask cluster", str, "ADDRESS")] = None


class Options(NamedTuple):
    image: ImageOptions
    document: DocumentOptions
    output: OutputOptions
    are_flags: bool

    def name_of(self, option: str) -> str:
        """An option as its user would write it."""
        return f"--{option.replace('_', '-')}" if self.are_flags else f"{option}="

    def check_pages(self, source: str, page_count: int) -> None:
        if self.document.pages.spans[0][0] > page_count:
            cause = f"{self.name_of('pages')} matches none of its {page_count} page(s)"
            raise RenderError(source, None, cause)


Group = TypeVar("Group", ImageOptions, DocumentOptions, OutputOptions, WorkerOptions)


def rules(group: type[Any]) -> Iterator[tuple[str, Rule, Any]]:
    """Each option's name, rule and default."""
    for name, annotation in group.__annotations__.items():
        yield name, annotation.__metadata__[0], group._field_defaults[name]


def take(group: type[Group], given: dict[str, Any]) -> Group:
    """Check a group's options, and remove them from `given`. None asks for the default."""
    values = {}
    for name, rule, _ in rules(group):
        if name in given and ((value := given.pop(name)) is not None or name == "timeout"):
            try:
                values[name] = rule.check(value)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name}: {error}") from None
    return group(**values)


def options_in_memory(given: dict[str, Any]) -> Options:
    return _complete(given, OutputOptions())


def options_for_files(given: dict[str, Any]) -> Options:
    given = given | {"format": given.get("format") or "png", "color": given.get("color") or "auto"}
    return _complete(given, take(OutputOptions, given))


def _complete(given: dict[str, Any], output: OutputOptions) -> Options:
    image, document = take(ImageOptions, given), take(DocumentOptions, given)
    if given:
        known = ", ".join(ImageOptions._fields + DocumentOptions._fields)
        raise TypeError(f"{next(iter(given))!r} is not an option here; they include {known}")
    if image.dpi is not None and image.size is not None:
        raise ValueError("dpi and size both set the scale: give only one")
    if image.quality is not None and image.format not in _LOSSY:
        raise ValueError("quality applies only to the formats jpeg and webp")
    if image.color == "rgba" and image.format in _OPAQUE:
        raise ValueError(f"{image.format} cannot hold the color rgba: use png, webp or tiff")
    # With the defaults spelt out, a rerun that names one is seen to ask for the same.
    if image.size is None:
        image = image._replace(dpi=image.dpi or _DEFAULT_DPI)
    if image.format in _LOSSY:
        image = image._replace(quality=image.quality or _DEFAULT_QUALITY)
    return Options(image, document, output, is_command.get())
