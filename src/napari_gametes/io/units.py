"""Lengths and times in the units that microscope programs write."""

import math

_PREFIXES = {"p": 1e-6, "n": 1e-3, "u": 1.0, "m": 1e3, "c": 1e4, "d": 1e5, "": 1e6}  # in millionths of the unit
_PREFIX_NAMES = {"pico": "p", "nano": "n", "micro": "u", "milli": "m", "centi": "c", "deci": "d", "": ""}
_MICRO_SIGNS = ("µ", "μ", "\\u00b5", "\\u03bc", "\\xb5")  # the sign, the Greek letter, and as programs escape them
_MICROMETRES_PER_INCH = 25_400.0

_MICROMETRES = {
    **{f"{prefix}m": size for prefix, size in _PREFIXES.items()},
    **{f"{name}{word}": _PREFIXES[prefix] for name, prefix in _PREFIX_NAMES.items() for word in ("meter", "metre")},
    **dict.fromkeys(("micron", "u"), 1.0),
    **dict.fromkeys(("å", "\\u00c5", "\\u212b", "angstrom", "ångström"), 1e-4),
    **dict.fromkeys(("in", "inch", "inches"), _MICROMETRES_PER_INCH),
    "thou": _MICROMETRES_PER_INCH / 1000,
}
_SECONDS = {
    **{f"{prefix}{word}": size / 1e6 for prefix, size in _PREFIXES.items() for word in ("s", "sec")},
    **{f"{name}second": _PREFIXES[prefix] / 1e6 for name, prefix in _PREFIX_NAMES.items()},
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86_400.0),
}


def micrometres(value: object, unit: object) -> float | None:
    """Give a stored length in µm, or None if it is no number or its unit is none of length, such as "pixel"."""
    return _converted(value, unit, _MICROMETRES)


def seconds(value: object, unit: object) -> float | None:
    """Give a stored time in seconds, or None if it is no number or its unit is none of time."""
    return _converted(value, unit, _SECONDS)


def _converted(value: object, unit: object, factors: dict[str, float]) -> float | None:
    """Multiply a value by its unit's factor. The unit may be in any case, and in the plural."""
    name = str(unit).strip().lower()
    for sign in _MICRO_SIGNS:
        name = name.replace(sign, "u")
    factor = factors.get(name) or factors.get(name.removesuffix("s"))
    try:
        number = float(str(value))
    except ValueError:  # the pixels are of use without it
        return None
    if factor is None or not math.isfinite(number):
        return None
    return number * factor
