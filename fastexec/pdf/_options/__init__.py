"""What to render and how. Each option is checked here, for Python and the command alike."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Annotated, Any, NamedTuple

from fastexec.pdf._options import checks, templates
from fastexec.pdf._options.checks import Passwords
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf._options.shards import Shard
from fastexec.pdf.errors import RenderError

EXTENSIONS = {"png": "png", "jpeg": "jpg", "webp": "webp", "tiff": "tif", "ppm": "ppm"}

is_command = ContextVar("is_command", default=False)
"""Whether messages are for the command's user, who knows the options by their flags."""

NO_IMAGE = "none"
"""The format that draws nothing."""

_DEFAULT_DPI = 150.0
_DEFAULT_QUALITY = 90
_LOSSY = ("jpeg", "webp")
_OPAQUE = ("jpeg", "ppm")
_box = checks.one_of("crop", "media")
_format = checks.one_of(*EXTENSIONS, NO_IMAGE, jpg="jpeg", tif="tiff")
_color = checks.one_of("auto", "rgb", "gray", "rgba", "mono", grey="gray")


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
    size: Annotated[
        tuple[int | None, int | None] | None,
        Rule("fit into this box, or Wx or xH", checks.size, "WxH"),
    ] = None
    max_side: Annotated[int | None, Rule("shrink pages that exceed it", checks.count, "PX")] = None
    format: Annotated[
        str | None, Rule("png (default), jpeg, webp, tiff, ppm, none", _format, "NAME")
    ] = None
    quality: Annotated[int | None, Rule("of jpeg, webp (default: 90)", checks.percentage, "N")] = (
        None
    )
    color: Annotated[str, Rule("auto (default), rgb, gray, rgba, mono", _color, "MODE")] = "rgb"
    rotate: Annotated[int, Rule("turn clockwise", checks.quarter_turn, "DEGREES")] = 0
    annotations: Annotated[bool, Rule("leave annotations out")] = True
    forms: Annotated[bool, Rule("leave form fields out")] = True
    font_dir: Annotated[tuple[str, ...], Rule("more fonts", checks.folders, "DIR", True)] = ()
    draft: Annotated[bool, Rule("turn anti-aliasing off, for speed")] = False
    exact: Annotated[bool, Rule("leave all images to PDFium")] = False
    box: Annotated[str, Rule("crop (default) or media", _box, "NAME")] = "crop"
    region: Annotated[
        tuple[int, ...] | None, Rule("only these pixels", checks.region, "L,T,R,B")
    ] = None
    round_up: Annotated[bool, Rule("round sizes up, as Poppler does")] = False
    stretch: Annotated[bool, Rule("fill --size, whatever the page's shape")] = False


class DocumentOptions(NamedTuple):
    """The options that decide what is done with a document."""

    pages: Annotated[PageSelection, Rule("such as 1-3,7,10-", PageSelection.of, "RANGES")] = (
        PageSelection()
    )
    text: Annotated[bool, Rule("also write each page's text")] = False
    words: Annotated[bool, Rule("also write each page's words, with their boxes")] = False
    variants: Annotated[
        Mapping[str, Any] | None,
        Rule("another image of each page", checks.variants, "NAME:OPTIONS", True),
    ] = None
    """Once it is checked, each one's ImageOptions."""
    password: Annotated[Passwords, Rule("one to try", Passwords, "TEXT", True)] = Passwords()
    timeout: Annotated[float | None, Rule("a page (default: 60)", checks.time_limit, "SECONDS")] = (
        60.0
    )


class OutputOptions(NamedTuple):
    """The options for an output folder."""

    root: Annotated[str | None, Rule("name outputs by paths below it", checks.root, "DIR")] = None
    overwrite: Annotated[bool, Rule("replace pages that are not this source's")] = False
    skip_failed: Annotated[bool, Rule("do not retry what has failed before")] = False
    multipage: Annotated[bool, Rule("write one TIFF for each document")] = False
    name: Annotated[
        str | None, Rule(f"default: {templates.DEFAULT}", templates.check, "TEMPLATE")
    ] = None
    tar: Annotated[int | None, Rule("write WebDataset shards, as 1G", checks.file_size, "SIZE")] = (
        None
    )
    shard: Annotated[Shard, Rule("do only this part, from 0", Shard.of, "I/N")] = Shard()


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


def rules(group: type[Any]) -> Iterator[tuple[str, Rule, Any]]:
    """Each option's name, rule and default."""
    for name, annotation in group.__annotations__.items():
        yield name, annotation.__metadata__[0], group._field_defaults[name]


def take[Group: (ImageOptions, DocumentOptions, OutputOptions, WorkerOptions)](
    group: type[Group], given: dict[str, Any]
) -> Group:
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
    return _complete(given, OutputOptions(), None)


def options_for_files(given: dict[str, Any]) -> Options:
    output = take(OutputOptions, given := dict(given))
    given["format"] = given.get("format") or ("tiff" if output.multipage else "png")
    given["color"] = given.get("color") or "auto"
    options = _complete(given, output, "png")
    if output.multipage and options.image.format != "tiff":
        raise ValueError("multipage applies only to the format tiff")
    if output.multipage and (output.name or output.tar):
        raise ValueError("multipage writes a file a document, but name and tar are for pages")
    if options.document.variants and output.name and templates.ends_with_a_name(output.name):
        raise ValueError("name: a variant could collide with another page; end it with {page}")
    return options


def _complete(given: dict[str, Any], output: OutputOptions, usual_format: str | None) -> Options:
    image, document = take(ImageOptions, given), take(DocumentOptions, given)
    if given:
        known = ", ".join(ImageOptions._fields + DocumentOptions._fields)
        raise TypeError(f"{next(iter(given))!r} is not an option here; they include {known}")
    if image.format == NO_IMAGE and not (document.text or document.words or document.variants):
        raise ValueError("the format none draws nothing: ask for text or words too")
    inherited = image._replace(format=usual_format) if image.format == NO_IMAGE else image
    variants = {
        name: _variant(name, inherited, own) for name, own in (document.variants or {}).items()
    }
    document = document._replace(variants=variants or None)
    return Options(_settled(image), document, output, is_command.get())


def _variant(name: str, base: ImageOptions, given: dict[str, Any]) -> ImageOptions:
    """It inherits what it does not set, unless that would contradict what it does."""
    named = {option for option, value in given.items() if value is not None}
    try:
        own = take(ImageOptions, given)
        if refused := [*given, *named & {"font_dir"}]:
            raise ValueError(f"{refused[0]!r} is not an option of a variant")
        if own.format == NO_IMAGE:
            raise ValueError("a variant is an image, and cannot have the format none")
        if named & {"dpi", "size"}:
            base = base._replace(
                dpi=None, size=None, stretch=base.stretch and None not in (own.size or [None])
            )
        if (own.format or base.format) not in _LOSSY:
            base = base._replace(quality=None)
        return _settled(base._replace(**{option: getattr(own, option) for option in named}))
    except (TypeError, ValueError) as error:
        raise type(error)(f"variants: {name}: {error}") from None


def _settled(image: ImageOptions) -> ImageOptions:
    """Refuse a contradiction, and fill in the defaults that depend on other options."""
    if image.stretch and None in (image.size or [None]):
        raise ValueError("stretch needs a size with both a width and a height")
    if image.color == "mono" and image.format in _LOSSY:
        raise ValueError(f"{image.format} cannot hold the color mono: use png, tiff or ppm")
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
    return image
