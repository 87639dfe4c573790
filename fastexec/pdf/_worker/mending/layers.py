"""Making PDFium obey a document's layers, in the picture and in the text."""

from pikepdf import Dictionary, Name

from fastexec.pdf._worker.mending.contents import operator_of, replace_instructions
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.inventory import Content
from fastexec.pdf._worker.reading.layers import Layers, view_state
from fastexec.pdf._worker.reading.objects import Obj

_SHOWING = {"Tj", "TJ", "'", '"', "Do"}


def fix_states(markers: list[Obj], layers: Layers) -> None:
    """Write each one's state into its usage hint, which is what PDFium looks at first."""
    for marker, is_shown in [(marker, layers.shows(marker)) for marker in markers]:
        marker.Type, marker.Intent = Name.OCG, Name.View
        marker.Usage = Dictionary(View=Dictionary(ViewState=Name.ON if is_shown else Name.OFF))


def remove_hidden_text(pdf: Obj, content: Content) -> None:
    """PDFium's text page has every layer. Call fix_states() first."""
    kept: list[Obj] = []
    is_shown = [True]  # for each marked section that is open
    for instruction in (instructions := content.parse()):
        operator, operands = operator_of(instruction), instruction.operands
        if operator in ("BDC", "BMC"):
            is_layer = len(operands) == 2 and objects.as_name(operands[0]) == "OC"
            marker = content.resource("/Properties", operands[1]) if is_layer else None
            is_shown.append(is_shown[-1] and _is_shown(marker))
        elif operator == "EMC" and len(is_shown) > 1:
            is_shown.pop()
        elif operator in _SHOWING:
            form = content.resource("/XObject", operands[0]) if operands else None
            is_form_shown = not objects.is_dictionary(form) or _is_shown(form.get("/OC"))
            if not (is_shown[-1] and is_form_shown):
                if operator in ("'", '"'):  # these also go to the next line
                    kept.append(([], "T*"))
                continue
        if operator != "BDC" or is_shown[-1]:
            kept.append(instruction)
        else:  # without its properties, which may hold replacement text
            kept.append(([Name.Hidden], "BMC"))
    if kept != instructions:
        replace_instructions(pdf, content, kept)


def _is_shown(marker: Obj) -> bool:
    return not objects.is_dictionary(marker) or view_state(marker) != "OFF"
