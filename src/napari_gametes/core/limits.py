"""Parse the `limits` setting: a laboratory's acceptance limits on a sample's results."""

import operator
import re
from dataclasses import dataclass

_NUMBER = r"-?[0-9]*[.,]?[0-9]+"
_ONE_SIDED = re.compile(rf"(?P<name>[^<>=≤≥]+?)\s*(?P<sign>>=|<=|>|<|≥|≤)\s*(?P<bound>{_NUMBER})\s*%?")
_RANGE = re.compile(rf"(?P<name>[^<>=≤≥]+?)\s+(?P<low>{_NUMBER})\s*%?\s+to\s+(?P<high>{_NUMBER})\s*%?", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")
_COMPARISONS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}
_WORDS = {"≥": "at least", "≤": "at most", ">": "above", "<": "below"}


@dataclass(frozen=True)
class Limit:
    """One acceptance limit.

    Attributes
    ----------
    name : str
        In lower case, a column of samples.csv, or a measure's column, which stands for its mean.
    bounds : tuple of (str, float)
        One or two comparison signs, each with its number.
    """

    name: str
    bounds: tuple[tuple[str, float], ...]

    def is_met_by(self, value: float) -> bool:
        """Return whether a value is within the limit."""
        return all(_COMPARISONS[sign](value, bound) for sign, bound in self.bounds)

    @property
    def wording(self) -> str:
        """The bounds as text, such as ``≥ 4`` or ``4 to 5.5``."""
        if len(self.bounds) == 1:
            sign, bound = self.bounds[0]
            return f"{sign} {bound:.10g}"
        return " to ".join(f"{bound:.10g}" for _, bound in self.bounds)

    @property
    def in_words(self) -> str:
        """The bounds as they follow "must be", such as ``at least 4``."""
        return " and ".join(f"{_WORDS[sign]} {bound:.10g}" for sign, bound in self.bounds)


def parse_limits(text: str) -> list[Limit]:
    """Parse limits such as ``percent_normal >= 4; length_um 4 to 5.5``, or raise a `ValueError` that says why not."""
    return [_parse_limit(part.strip()) for part in re.split(r"[;\n]", text) if part.strip()]


def _parse_limit(text: str) -> Limit:
    if match := _ONE_SIDED.fullmatch(text):
        sign = match["sign"].replace(">=", "≥").replace("<=", "≤")
        return Limit(match["name"].lower(), ((sign, parse_number(match["bound"])),))
    if match := _RANGE.fullmatch(text):
        low = parse_number(match["low"])
        high = parse_number(match["high"])
        if low > high:
            raise ValueError(f"in '{text}', the lower number must come first")
        return Limit(match["name"].lower(), (("≥", low), ("≤", high)))
    raise ValueError(f"'{text}' is not a limit. Write percent_normal >= 4 or length_um 4 to 5.5, separated by ;")


def parse_number(text: str) -> float:
    """Parse a number with a decimal point or comma, or raise a `ValueError` that says why not."""
    if not re.fullmatch(_NUMBER, text):
        raise ValueError(f"'{text}' is not a number")
    if _THOUSANDS.fullmatch(text):
        raise ValueError(f"{text} may be {text.replace(',', '')} or {text.replace(',', '.')}. Write one of those")
    return float(text.replace(",", "."))
