"""Which layers (optional content groups) a document shows when it is opened."""

from pikepdf import Array

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

_DEEPEST_EXPRESSION = 32


class Layers:
    def __init__(self, catalog: Obj) -> None:
        properties = objects.dictionary(catalog, "/OCProperties")
        default = objects.dictionary(properties, "/D")
        is_on = objects.name(default, "/BaseState") != "OFF"
        self._is_on = {layer.objgen: is_on for layer in objects.dictionaries(properties, "/OCGs")}
        for key, state in (("/ON", True), ("/OFF", False)):
            self._is_on |= {layer.objgen: state for layer in objects.dictionaries(default, key)}
        for usage in objects.dictionaries(default, "/AS"):
            if objects.name(usage, "/Event") == "View":
                for layer in objects.dictionaries(usage, "/OCGs"):
                    if hint := view_state(layer):
                        self._is_on[layer.objgen] = hint != "OFF"
        self._has_alternatives = "/Configs" in properties

    def shows(self, marker: Obj, depth: int = 0) -> bool:
        """`marker` is what an /OC entry holds: a layer, or a rule over layers."""
        if isinstance(marker, Array) and len(marker) > 1 and depth < _DEEPEST_EXPRESSION:
            operator, *operands = objects.as_list(marker)
            states = [self.shows(operand, depth + 1) for operand in operands]
            return {"Not": not states[0], "Or": any(states)}.get(
                objects.as_name(operator), all(states)
            )
        if not objects.is_dictionary(marker):
            return True
        if objects.name(marker, "/Type") != "OCMD":
            return self._shows_layer(marker)
        if isinstance(expression := marker.get("/VE"), Array):
            return self.shows(expression, depth + 1)
        states = [self._shows_layer(ocg) for ocg in objects.dictionaries(marker, "/OCGs")]
        by_policy = {"AllOn": all(states), "AnyOff": not all(states), "AllOff": not any(states)}
        return not states or by_policy.get(objects.name(marker, "/P"), any(states))

    def _shows_layer(self, layer: Obj) -> bool:
        """One that the document does not list has only its own hint to go by."""
        return self._is_on.get(layer.objgen, view_state(layer) != "OFF")

    def misleads_pdfium(self, marker: Obj) -> bool:
        """PDFium prefers a layer's usage hint, or another configuration, to the default one."""
        if self._has_alternatives or "/VE" in marker:
            return True
        return any(
            view_state(layer) not in ("", "ON" if self.shows(layer) else "OFF")
            for layer in (marker, *objects.dictionaries(marker, "/OCGs"))
        )


def view_state(layer: Obj) -> str:
    return objects.name(
        objects.dictionary(objects.dictionary(layer, "/Usage"), "/View"), "/ViewState"
    )
