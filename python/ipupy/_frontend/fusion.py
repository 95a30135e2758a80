"""Choosing which element-wise values are computed within another's step, and never stored."""

from collections.abc import Iterable

from .values import Value

# A longer formula would gain little more, and the core limits how deeply one nests.
_MOST_OPERATORS = 48


def absorbed(values: list[Value], stored: Iterable[Value]) -> set[Value]:
    """Those whose every use is within one formula, which does not broadcast them and so repeat their work."""
    # For each value, the formulas that use it, by their last value. `None` stands for any other use.
    users: dict[Value, set[Value | None]] = {value: {None} for value in stored}
    found, sizes = set(), dict.fromkeys(values, 1)
    for value in reversed(values):
        formula: Value | None = value if value.op == "map" else None
        if formula and len(own := users.get(value, set())) == 1:
            [user] = own
            if user and user.size == value.size and sizes[user] < _MOST_OPERATORS:
                formula = user
                sizes[user] += 1
                found.add(value)
        for operand in value.operands:
            users.setdefault(operand, set()).add(formula)
    return found
