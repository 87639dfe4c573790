"""The words that a form field, a typed note or a stamp shows."""

import re
lazy import html

from fastexec.pdf._worker.fonts.symbols import DINGBATS
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj


class FieldFlag:
    MULTILINE = 1 << 12
    PASSWORD = 1 << 13
    RADIO = 1 << 15
    PUSH_BUTTON = 1 << 16
    COMBO = 1 << 17
    COMB = 1 << 24


def flags_of_field(entries: Obj) -> int:
    [flags, *_] = objects.as_numbers(objects.inherited(entries, "/Ff")) or [0]
    return int(flags)


def is_check_box(entries: Obj) -> bool:
    """Or a radio button."""
    is_button = objects.as_name(objects.inherited(entries, "/FT")) == "Btn"
    return is_button and not flags_of_field(entries) & FieldFlag.PUSH_BUTTON


def mark_of_check_box(entries: Obj) -> str:
    """The symbol that it shows, if it is on. Only /AS says which of several radio buttons is."""
    is_radio = flags_of_field(entries) & FieldFlag.RADIO
    state = entries.get("/AS", None if is_radio else objects.inherited(entries, "/V"))
    if objects.as_name(state) in ("", "Off"):
        return ""
    code = objects.text(objects.dictionary(entries, "/MK"), "/CA") or ("l" if is_radio else "4")
    return DINGBATS.get(ord(code[0]), code[0])


def text_of_field(entries: Obj) -> str:
    """What it shows: a value, a choice's label, a list's items or a button's caption."""
    kind = objects.as_name(objects.inherited(entries, "/FT"))
    flags = flags_of_field(entries)
    value = objects.as_text(objects.inherited(entries, "/V")) if kind in ("Tx", "Ch") else ""
    if kind == "Btn" and flags & FieldFlag.PUSH_BUTTON:
        return objects.text(objects.dictionary(entries, "/MK"), "/CA")
    if kind == "Ch":
        labels = _labels_of(entries)
        return labels.get(value, value) if flags & FieldFlag.COMBO else "\n".join(labels.values())
    return "*" * len(value) if flags & FieldFlag.PASSWORD else value


def selected_rows(entries: Obj) -> frozenset[int]:
    """If it is a list box, which of its items are selected, from 0."""
    values = set(map(objects.as_text, objects.as_list(objects.inherited(entries, "/V"))))
    return frozenset(row for row, value in enumerate(_labels_of(entries)) if value in values)


def _labels_of(entries: Obj) -> dict[str, str]:
    """A choice's, by their values."""
    options = filter(
        None, map(objects.as_list, objects.as_list(objects.inherited(entries, "/Opt")))
    )
    return {objects.as_text(option[0]): objects.as_text(option[-1]) for option in options}


def text_of_note(entries: Obj) -> str:
    if text := objects.text(entries, "/Contents"):
        return text
    rich_text = re.sub(r"</p>|<br\s*/?>", "\n", objects.text(entries, "/RC"))
    return html.unescape(re.sub("<[^>]*>", "", rich_text))


def text_of_line(entries: Obj) -> str:
    return objects.text(entries, "/Contents") if entries.get("/Cap") is True else ""


def text_of_stamp(entries: Obj) -> str:
    name = objects.name(entries, "/Name").removeprefix("SB") or "Draft"
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
