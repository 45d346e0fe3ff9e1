"""Vectors of `SIMD_WIDTH` numbers, which kernels add, subtract and multiply in registers.

Rows are short, and the compiler's own vector loop spends longer starting than computing. Arrays
must be C-ordered, and positions in them are flat indices, which are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from scoregauge.core.compilation import SIMD_WIDTH


class VectorType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"{dtype}x{SIMD_WIDTH}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, SIMD_WIDTH))


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def get_typer(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, VectorType) and left == right else None

    @lower_builtin(function, VectorType, VectorType)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.imul, "fmul")


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address of the vector in the array `arguments[0]` at the index `arguments[1]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    vector_type = context.get_value_type(VectorType(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector_type.as_pointer())


@intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, signature, arguments), align=1)

    return (VectorType(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _get_pointer(context, builder, signature, arguments), align=1)

    is_supported = array.layout == "C" and array.dtype == vector.dtype
    return (types.void(array, types.intp, vector), emit) if is_supported else None


@intrinsic
def fill_vector(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in range(SIMD_WIDTH):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return VectorType(value)(value), emit


@intrinsic
def get_lane(_: Any, vector: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.intp), emit
