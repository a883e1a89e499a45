"""NumPy's elementwise functions as C++, with NumPy's own rules for the types."""

from typing import Any

import numpy as np

from scratchnmt.backend.fusion.layout import Layout, dense, remembered
from scratchnmt.backend.fusion.trace import Operator, c_type

FORMS: dict[Any, str] = {
    np.add: "{0} + {1}",
    np.subtract: "{0} - {1}",
    np.multiply: "{0} * {1}",
    np.divide: "{0} / {1}",
    np.negative: "-{0}",
    np.positive: "{0}",
    np.square: "{0} * {0}",
    np.absolute: "{0} < 0 ? -{0} : {0}",
    np.sign: "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    np.maximum: "({0} > {1}) | ({0} != {0}) ? {0} : {1}",  # a NaN on either side wins
    np.minimum: "({0} < {1}) | ({0} != {0}) ? {0} : {1}",
    np.less: "{0} < {1}",
    np.less_equal: "{0} <= {1}",
    np.greater: "{0} > {1}",
    np.greater_equal: "{0} >= {1}",
    np.equal: "{0} == {1}",
    np.not_equal: "{0} != {1}",
    np.logical_and: "bool({0}) & bool({1})",
    np.logical_or: "bool({0}) | bool({1})",
    np.logical_not: "!{0}",
    np.isnan: "{0} != {0}",
    np.bitwise_and: "{0} & {1}",
    np.bitwise_or: "{0} | {1}",
    np.bitwise_xor: "{0} ^ {1}",
}
BY_KIND: dict[str, dict[Any, str]] = {
    "b": {np.invert: "!{0}"},
    "f": {
        np.reciprocal: "1 / {0}",
        np.logaddexp: "log_add_exp({0}, {1})",
        **{f: f.__name__ + "({0})" for f in (np.exp, np.log, np.tanh, np.sqrt, np.isfinite)},
        **{f: f.__name__ + "(double({0}))" for f in (np.sin, np.cos, np.floor)},
    },
    "i": {
        np.invert: "~{0}",
        np.floor_divide: "floor_divide({0}, {1})",
        np.remainder: "{1} ? {0} - floor_divide({0}, {1}) * {1} : 0",
    },
    "u": {np.invert: "~{0}", np.left_shift: "{0} << {1}", np.right_shift: "{0} >> {1}"},
}
"""By the kind of the first argument: booleans, floats, integers and unsigned integers."""

COPY = Operator("{0}")

Kind = Layout | type
"""An argument's layout or, for a number, its class."""


def cast(value: str, own: Any, wanted: np.dtype[Any]) -> str:
    if not isinstance(own, np.dtype):
        return f"({c_type(wanted)}){value}"
    if own.kind == "b" and wanted.kind == "f":  # GCC can vectorise this choice, but not the cast
        return f"({value} ? ({c_type(wanted)})1 : ({c_type(wanted)})0)"
    return value if own == wanted else f"({c_type(wanted)}){value}"


@remembered
def resolved(function: Any, *kinds: Kind) -> tuple[Operator, Layout] | None:
    """The operator of a ufunc or of `np.where`, and its result. None if it has no C++."""
    shape = np.broadcast_shapes(*(kind.shape for kind in kinds if isinstance(kind, Layout)))
    given: list[Any] = [
        kind.dtype if isinstance(kind, Layout) else kind if kind in (int, float) else np.dtype(kind)
        for kind in kinds
    ]
    form: str | None = "{0} ? {1} : {2}"
    if function is np.where:
        result = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in given[1:]))
        inputs = [np.dtype(bool), result, result]
    else:
        *inputs, result = function.resolve_dtypes((*given, None))
        form = FORMS.get(function) or BY_KIND.get(inputs[0].kind, {}).get(function)
    if form is None:
        return None
    casts = [cast(f"{{{k}}}", *types) for k, types in enumerate(zip(given, inputs))]
    return Operator(form.format(*casts)), dense(shape, result)
