"""The arithmetic and comparison operators of Bases."""

import math
import operator
from datetime import datetime, timedelta

from ..dates import add_months
from .functions import require_duration, require_number
from .temporal import Duration, parse_date, parse_duration
from .values import (
    EvaluationError,
    LinkValue,
    Value,
    check_length,
    compare_values,
    format_value,
    is_equal,
)

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def apply_operator(symbol: str, left: Value, right: Value) -> Value:
    if symbol[0] in "=!":
        return is_equal(left, right) == (symbol[0] == "=")
    if relation := _RELATIONS.get(symbol):
        if isinstance(left, Duration) and isinstance(right, str):
            right = require_duration(right)
        sign = compare_values(left, right)
        return sign is not None and relation(sign, 0)
    is_temporal = isinstance(left, datetime | Duration) and right is not None
    if is_temporal and (result := _apply_temporal(symbol, left, right)) is not None:
        return result
    if symbol == "+" and isinstance(left, list) and isinstance(right, list):
        return check_length(left + right)
    if symbol == "+" and (isinstance(left, str | LinkValue) or isinstance(right, str | LinkValue)):
        return check_length(format_value(left) + format_value(right))
    if left is None or right is None:
        return None
    return _apply_arithmetic(symbol, require_number(left), require_number(right))


def _apply_arithmetic(symbol: str, left: float, right: float) -> float:
    if symbol in _ARITHMETIC:
        return float(_ARITHMETIC[symbol](left, right))
    if symbol == "%":
        return math.fmod(left, right) if right else math.nan
    return left / right if right else left * math.inf


def _apply_temporal(symbol: str, left: datetime | Duration, right: Value) -> Value:
    """Return None where `+` concatenates text instead."""
    if isinstance(left, Duration) and symbol in "*/" and not isinstance(right, Duration):
        factor = require_number(right)
        return left.scale_by(factor if symbol == "*" else 1 / factor)
    if symbol not in "+-":
        return None
    if isinstance(right, str) and not (right := parse_duration(right) or parse_date(right)):
        if symbol == "+":
            return None
        raise EvaluationError("only a date or a duration can be subtracted from a date")
    if isinstance(left, datetime) and isinstance(right, datetime) and symbol == "-":
        return Duration(seconds=(left - right).total_seconds(), start=right)
    offset = require_duration(right).scale_by(1 if symbol == "+" else -1)
    if isinstance(left, Duration):
        return Duration(left.months + offset.months, left.seconds + offset.seconds)
    return add_months(left, round(offset.months)) + timedelta(seconds=offset.seconds)
