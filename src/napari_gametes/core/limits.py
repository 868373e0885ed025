"""A laboratory's limits on a sample's figures, as the `limits` setting spells them."""

import operator
import re
from dataclasses import dataclass

_NUMBER = r"-?[0-9]*[.,]?[0-9]+"
_ONE_SIDED = re.compile(rf"(?P<name>[^<>=≤≥]+?)\s*(?P<sign>>=|<=|>|<|≥|≤)\s*(?P<bound>{_NUMBER})\s*%?")
_RANGE = re.compile(rf"(?P<name>[^<>=≤≥]+?)\s+(?P<low>{_NUMBER})\s*%?\s+to\s+(?P<high>{_NUMBER})\s*%?", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")
_HOLDS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class Limit:
    """One limit.

    Attributes
    ----------
    name : str
        A column of samples.csv, or a measure's column, which stands for its mean. In lower case.
    bounds : tuple of (str, float)
        One or two signs, each with its number.
    """

    name: str
    bounds: tuple[tuple[str, float], ...]

    def is_met_by(self, figure: float) -> bool:
        """Tell whether a figure is within it."""
        return all(_HOLDS[sign](figure, bound) for sign, bound in self.bounds)

    @property
    def wording(self) -> str:
        """Such as ``≥ 4`` or ``4 to 5.5``."""
        if len(self.bounds) == 1:
            sign, bound = self.bounds[0]
            return f"{sign} {bound:.10g}"
        return " to ".join(f"{bound:.10g}" for _, bound in self.bounds)


def limits_in(text: str) -> list[Limit]:
    """Read limits such as ``percent_normal >= 4; length_um 4 to 5.5``. A ValueError says what is wrong with one."""
    return [_limit(part.strip()) for part in re.split(r"[;\n]", text) if part.strip()]


def _limit(text: str) -> Limit:
    if match := _ONE_SIDED.fullmatch(text):
        sign = match["sign"].replace(">=", "≥").replace("<=", "≤")
        return Limit(match["name"].lower(), ((sign, _number(match["bound"])),))
    if match := _RANGE.fullmatch(text):
        low = _number(match["low"])
        high = _number(match["high"])
        if low > high:
            raise ValueError(f"in '{text}', the lower number must come first")
        return Limit(match["name"].lower(), (("≥", low), ("≤", high)))
    raise ValueError(f"'{text}' is no limit. Write percent_normal >= 4, or length_um 4 to 5.5, with ; between limits")


def _number(text: str) -> float:
    if _THOUSANDS.fullmatch(text):
        raise ValueError(f"{text} may be {text.replace(',', '')} or {text.replace(',', '.')}. Write one of those")
    return float(text.replace(",", "."))
