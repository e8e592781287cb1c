"""Read a run's settings from `model_param.json` or a config file, which is never executed."""

import ast
import json
import operator
from pathlib import Path
from typing import Any

from wast.errors import InputError

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}


def read_settings(path: Path) -> dict[str, Any]:
    """The values that a `.json` file, or a `.py` file of plain assignments, gives to names."""
    try:
        text = path.read_bytes()
        settings = json.loads(text) if path.suffix.lower() == ".json" else _assignments(text, path)
        return {**settings}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"The config {path} cannot be opened; check its path.") from error
    except (ValueError, TypeError, SyntaxError, RecursionError) as error:
        raise InputError(
            f"{path.name} cannot be read as settings; give an OpenSTL config or model_param.json."
        ) from error


def _assignments(text: bytes, path: Path) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for statement in ast.parse(text).body:
        try:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    names[name] = _value(value, names)
                case ast.Expr(value=ast.Constant()):
                    pass  # A docstring.
                case _:
                    raise ValueError("not an assignment")
        except (ValueError, KeyError, ArithmeticError) as error:
            raise InputError(
                f"Line {statement.lineno} of {path.name} is not a plain assignment, and configs are"
                " never run; write its value out, or give the run's model_param.json."
            ) from error
    return names


def _value(node: ast.expr, names: dict[str, Any]) -> Any:
    """Evaluate literals, earlier names, and arithmetic on numbers of an ordinary size."""
    match node:
        case ast.Name(id=name):
            return names[name]
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, names) for item in items]
        case ast.BinOp(left=left, op=operation, right=right):
            operands = _value(left, names), _value(right, names)
            if all(isinstance(x, int | float) and abs(x) < 1e18 for x in operands):
                return _ARITHMETIC[type(operation)](*operands)
    return ast.literal_eval(node)
