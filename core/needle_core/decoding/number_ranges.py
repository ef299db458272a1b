"""The decimals within bounds, as a terminal of llguidance's Lark.

Its own ranges refuse some numbers, such as `0.50` above 0 and `0.7` below 0.75, which forces a model to write another.
"""

from decimal import Decimal

from needle_core.types.tool import Schema

MAX_DIGITS = 24  # A longer bound makes a large automaton and is never reached.

_FRACTION = r"(\.[0-9]+)?"
_DECIMAL = rf"/-?(0|[1-9][0-9]*){_FRACTION}/ & ~/-0(\.0+)?/"
# Whether each keyword bounds a number from below, and whether it cuts just below its value rather than just above.
_BOUNDS = {
    "minimum": (True, True),
    "exclusiveMinimum": (True, False),
    "maximum": (False, False),
    "exclusiveMaximum": (False, True),
}
BOUNDS = tuple(_BOUNDS)


def decimals_within(schema: Schema) -> str:
    terms = [_DECIMAL]
    for keyword, (is_lower, cuts_below) in _BOUNDS.items():
        if keyword in schema and len(digits := f"{Decimal(str(schema[keyword])).copy_abs():f}") <= MAX_DIGITS:
            if schema[keyword] >= 0:
                terms.append(f"{'' if is_lower else '~'}/{_larger(digits, or_equal=cuts_below)}/")
            else:
                terms.append(f"{'~' if is_lower else ''}/-{_larger(digits, or_equal=not cuts_below)}/")
    return " & ".join(terms)


def _larger(digits: str, or_equal: bool) -> str:
    """Return a pattern for the unsigned decimals that are longer, or larger at the first digit that differs."""
    whole, _, fraction = digits.partition(".")
    fraction = fraction.rstrip("0")
    options = [f"[1-9][0-9]{{{len(whole)},}}{_FRACTION}"]
    for place, digit in enumerate(whole):
        if digit != "9":
            options.append(f"{whole[:place]}[{int(digit) + 1}-9][0-9]{{{len(whole) - place - 1}}}{_FRACTION}")
    for place, digit in enumerate(fraction):
        if digit != "9":
            options.append(rf"{whole}\.{fraction[:place]}[{int(digit) + 1}-9][0-9]*")
    if or_equal:
        options.append(rf"{whole}\.{fraction}[0-9]*" if fraction else whole + _FRACTION)
    else:
        options.append(rf"{whole}\.{fraction}0*[1-9][0-9]*")
    return f"({'|'.join(options)})"
