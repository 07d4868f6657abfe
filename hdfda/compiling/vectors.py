"""Teach Numba the `lanes`, as LLVM's vector type. LLVM fits that to any processor.

Numba's own vectoriser works on loops, and the start of each would cost more than its eight steps.
"""

import operator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from hdfda.compiling.lanes import WIDTH, lanes, larger, spread, total

_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class LanesType(types.Type):
    """A plain number converts to it by being spread."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        """See Numba's `Type`."""
        return Conversion.safe if isinstance(other, types.Number) else None


_LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, own: models.PrimitiveModel(manager, own, _VECTOR))


@lower_cast(types.Number, LanesType)
def _spread(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    number = context.cast(builder, number, source, types.float64)
    first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _define(function: Any, instructions: Any, result: Any = _LANES) -> None:
    """Give a `function` of lanes, or of lanes and numbers, the `instructions` that compute it."""

    def result_of(first: Any, second: Any = None) -> Any:
        return result if function is spread or _LANES in (first, second) else None

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return instructions(builder, *(context.cast(builder, *own, _LANES) for own in pairs))

    type_callable(function)(lambda context: result_of)
    kinds = [(LanesType,), (LanesType, LanesType), (LanesType, types.Number)]
    for own in [(types.Number,)] if function is spread else [*kinds, (types.Number, LanesType)]:
        lower_builtin(function, *own)(lowered)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
_define(operator.neg, ir.IRBuilder.fneg)
_define(spread, lambda builder, x: x)
_define(larger, lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), y, x))
_define(
    total,
    lambda builder, x: reduce(
        builder.fadd, (builder.extract_element(x, _INDEX(lane)) for lane in range(WIDTH))
    ),
    types.float64,
)


@type_callable(lanes)
def _type_of_view(context: Any) -> Any:
    def result_of(array: Any) -> Any:
        is_fit = array.layout == "C" and array.dtype == types.float64
        return types.Array(_LANES, array.ndim - 1, "C", aligned=False) if is_fit else None

    return result_of


@lower_builtin(lanes, types.Array)
def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    whole = context.make_array(signature.args[0])(context, builder, arguments[0])
    view = context.make_array(signature.return_type)(context, builder)
    axes = range(signature.return_type.ndim)
    context.populate_array(
        view,
        data=builder.bitcast(whole.data, view.data.type),
        shape=[builder.extract_value(whole.shape, axis) for axis in axes],
        strides=[builder.extract_value(whole.strides, axis) for axis in axes],
        itemsize=context.get_constant(types.intp, 8 * WIDTH),
        meminfo=whole.meminfo,
    )
    return impl_ret_borrowed(context, builder, signature.return_type, view._getvalue())
