"""The arithmetic of the domain language, written once for constant folding, bytecode and decision diagrams.

Every value is a float, and truth is 0 or 1. NaN means undefined, and spreads to whatever depends on it.
"""

import numpy as np

ADD, MULTIPLY, MIN, MAX, ALL, ANY = COMMUTATIVE = range(6)
LESS, AT_MOST, EQUAL, DIVIDE, FLOOR_DIVIDE, MODULO, POWER = range(6, 13)
NOT, UNDEFINED, ABS, FLOOR, CEIL, EXP, LOG, SQRT = range(13, 21)
SELECT, TABLE, CONSTANT, VARIABLE, AGED = range(21, 26)


def operate(op: int, a: float, b: float) -> float:
    """A binary operation, or a unary one on `a`. It runs as it is on numpy floats, and compiles as a kernel."""
    if op == ADD:
        return a + b
    if op == MULTIPLY:
        return a * b
    if op == ALL:
        return 0.0 if (a == 0) | (b == 0) else a * b
    if op == ANY:
        return 1.0 if (a == 1) | (b == 1) else a + b
    if op == UNDEFINED:
        return 0.0 if a - a == 0 else 1.0
    undefined = 0.0 * a * b
    if op == EQUAL:
        return (1.0 if a == b else 0.0) + undefined
    if op == LESS:
        return (1.0 if a < b else 0.0) + undefined
    if op == AT_MOST:
        return (1.0 if a <= b else 0.0) + undefined
    if op == NOT:
        return (1.0 if a == 0 else 0.0) + undefined
    if op == MIN:
        return (a if a < b else b) + undefined
    if op == MAX:
        return (a if a > b else b) + undefined
    if op == DIVIDE:
        return a / b + undefined if b != 0 else np.nan
    if op == FLOOR_DIVIDE:
        return a // b + undefined if b != 0 else np.nan
    if op == MODULO:
        return a % b + undefined if b != 0 else np.nan
    if op == POWER:
        return a**b + undefined
    if op == ABS:
        return abs(a)
    if op == FLOOR:
        return np.floor(a)
    if op == CEIL:
        return np.ceil(a)
    if op == EXP:
        return np.exp(a) + undefined
    if op == LOG:
        return np.log(a) if a > 0 else np.nan
    return np.sqrt(a)


def select(condition: float, then: float, otherwise: float) -> float:
    return otherwise if condition == 0 else then + 0.0 * condition
