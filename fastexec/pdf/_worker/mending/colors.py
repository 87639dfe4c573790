"""CalGray, whose gamma PDFium ignores."""

from pikepdf import Array, Name, Pdf, Stream

from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

_SCREEN_GAMMA, _TOLERANCE = 2.2, 0.05


def needs_gamma(space: Obj) -> bool:
    gamma = objects.number(space[1], "/Gamma", 1.0)
    return gamma > 0 and abs(gamma - _SCREEN_GAMMA) > _TOLERANCE


def apply_gamma(pdf: Pdf, space: Obj) -> None:
    """Turn it, in place, into a spot colour whose tint function gives the right grey."""
    gamma = objects.number(space[1], "/Gamma", 1.0)
    levels = bytes(round(255 * _to_srgb((level / 255) ** gamma)) for level in range(256))
    function = Stream(
        pdf, levels, FunctionType=0, Domain=[0, 1], Range=[0, 1], Size=[256], BitsPerSample=8
    )
    space[0], space[1] = Name.Separation, Name.CalibratedGray
    del space[2:]
    space.extend(Array([Name.DeviceGray, function]))


def _to_srgb(light: float) -> float:
    return 12.92 * light if light <= 0.0031308 else float(1.055 * light ** (1 / 2.4) - 0.055)
