"""What to render and how. Each option is defined here, once, for Python and the command alike."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

from fastexec.pdf import checks
from fastexec.pdf.checks import Passwords
from fastexec.pdf.selection import PageSelection

EXTENSIONS = {"png": "png", "jpeg": "jpg", "webp": "webp", "tiff": "tif", "ppm": "ppm"}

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


class Appearance(NamedTuple):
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
    exact: Annotated[bool, Rule("leave large images to PDFium too")] = False


class Scope(NamedTuple):
    """The options that decide what is done with a document."""

    pages: Annotated[PageSelection, Rule("such as 1-3,7,10-", PageSelection.of, "RANGES")] = (
        PageSelection()
    )
    text: Annotated[bool, Rule("also write each page's text")] = False
    password: Annotated[Passwords, Rule("one to try", Passwords, "TEXT", True)] = Passwords()
    timeout: Annotated[float | None, Rule("a page (default: 60)", checks.time_limit, "SECONDS")] = (
        60.0
    )


class Filing(NamedTuple):
    """The options for an output folder."""

    root: Annotated[str | None, Rule("name outputs by paths below it", checks.folder, "DIR")] = None
    overwrite: Annotated[bool, Rule("replace pages that are not this source's")] = False
    skip_failed: Annotated[bool, Rule("do not retry what has failed before")] = False


class Staffing(NamedTuple):
    """The options of a Renderer."""

    workers: Annotated[int | None, Rule("default: the usable CPUs", checks.count, "N")] = None
    memory_limit: Annotated[int | None, Rule("a worker, as 2G", checks.byte_count, "SIZE")] = None
    scheduler: Annotated[str | None, Rule("run on this Dask cluster", str, "ADDRESS")] = None


class Options(NamedTuple):
    appearance: Appearance
    scope: Scope
    filing: Filing


Group = TypeVar("Group", Appearance, Scope, Filing, Staffing)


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
    return _complete(given, Filing())


def options_for_files(given: dict[str, Any]) -> Options:
    given = given | {"format": given.get("format") or "png", "color": given.get("color") or "auto"}
    return _complete(given, take(Filing, given))


def _complete(given: dict[str, Any], filing: Filing) -> Options:
    appearance, scope = take(Appearance, given), take(Scope, given)
    if given:
        known = ", ".join(Appearance._fields + Scope._fields)
        raise TypeError(f"{next(iter(given))!r} is not an option here; they include {known}")
    if appearance.dpi is not None and appearance.size is not None:
        raise ValueError("dpi and size both set the scale: give only one")
    if appearance.quality is not None and appearance.format not in _LOSSY:
        raise ValueError("quality applies only to the formats jpeg and webp")
    if appearance.color == "rgba" and appearance.format in _OPAQUE:
        raise ValueError(f"{appearance.format} cannot hold the color rgba: use png, webp or tiff")
    # With the defaults spelt out, a rerun that names one is seen to ask for the same.
    if appearance.size is None:
        appearance = appearance._replace(dpi=appearance.dpi or _DEFAULT_DPI)
    if appearance.format in _LOSSY:
        appearance = appearance._replace(quality=appearance.quality or _DEFAULT_QUALITY)
    return Options(appearance, scope, filing)
