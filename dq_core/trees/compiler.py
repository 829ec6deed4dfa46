"""What the kernels need from Numba: a cache that may fail, and explicit SIMD vectors.

The vectors are LLVM's generic ones, which it lowers to NEON, SSE or AVX as the machine allows.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


def kernel(*arguments: types.Type) -> Callable[[Callable], Callable]:
    """Compile on import, for one signature, so that racing processes write the same cache entry."""

    def compiled(function: Callable) -> Callable:
        # Numba notices a change to a kernel's own file only, but kernels inline code from others.
        sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        function.__qualname__ += f"_{zlib.crc32(sources):x}"
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        try:
            return numba.njit(types.void(*arguments), cache=True, **options)(function)
        except Exception:  # The cache is read-only, full or damaged. Any other fault comes up again.
            return numba.njit(types.void(*arguments), **options)(function)

    return compiled


def reads(dtype: types.Type, dimensions: int = 1) -> types.Array:
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: types.Type, dimensions: int = 1) -> types.Array:
    return types.Array(dtype, dimensions, "C")


class Vector(types.Type):
    """``lanes`` numbers held in registers. Floats have ``+ - * /``; bytes have ``== > &``."""

    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector: Vector) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """``array.flat[offset : offset + lanes]``"""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], vector)
        return builder.load(address, align=1, typ=context.get_value_type(vector))

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """``array.flat[offset : offset + lanes] = vector``"""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def repeat(_: Any, number: Any, lanes: Any) -> Any:
    """The same number in every lane."""
    vector = Vector(number, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = builder.insert_element(blank, values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), vector.lanes)(None))

    return vector(number, lanes), emit


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen(condition, chosen, otherwise), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, by halves."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        (sums,), lanes = values, vector.lanes
        while lanes > 1:
            lanes //= 2
            half = ir.VectorType(ir.IntType(32), lanes)
            low, high = (half(list(range(start, start + lanes))) for start in (0, lanes))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, part) for part in (low, high)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.dtype(vector), emit


def _define(operation: Callable, emit: Callable, result: types.Type | None = None) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        if isinstance(left, Vector) and left == right:
            return Vector(result or left.dtype, left.lanes)
        return None

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, Vector, Vector)(lambda _, builder, __, values: emit(builder, *values))


_FUSABLE = ["contract"]
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSABLE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSABLE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define(operator.eq, lambda builder, a, b: builder.icmp_unsigned("==", a, b), types.boolean)
_define(operator.gt, lambda builder, a, b: builder.icmp_unsigned(">", a, b), types.boolean)
