"""What the kernels need from Numba: a cache that may fail, and explicit SIMD vectors.

The vectors are LLVM's generic ones, which it lowers to NEON, SSE or AVX as the machine allows.
All that we use of llvmlite is here, and every private name of Numba: the option ``_nrt``, and its
cache's ``_load_overload``.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

# Kernels allocate nothing, so they run without Numba's reference counting.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

inlined = numba.njit(forceinline=True, **_OPTIONS)
intrinsic: Any = numba.extending.intrinsic


def kernel(*arguments: types.Type) -> Callable[[Callable], Callable]:
    """Compile on import, for one signature, so that racing processes write the same cache entry."""

    def compiled(function: Callable) -> Callable:
        # Numba notices a change to a kernel's own file only, but kernels inline code from others.
        sources = b"".join(
            path.read_bytes() for path in sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
        )
        function.__qualname__ += f"_{zlib.crc32(sources):x}"
        try:
            return _cached(function, types.void(*arguments))
        except Exception:  # The cache is read-only, full or damaged. Any other fault comes up again.
            return numba.njit(types.void(*arguments), **_OPTIONS)(function)

    return compiled


def _cached(function: Callable, signature: Any) -> Callable:
    dispatcher: Any = numba.njit(cache=True, **_OPTIONS)(function)
    # Before reading its cache, Numba imports all that a compilation might need, SciPy included. That
    # takes longer than scoring most batches, and our kernels call none of it.
    if hasattr(dispatcher._cache, "_load_overload"):
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def reads(dtype: types.Type, dimensions: int = 1) -> types.Array:
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: types.Type, dimensions: int = 1) -> types.Array:
    return types.Array(dtype, dimensions, "C")


class Vector(types.Type):
    """``lanes`` numbers held in registers. Floats have ``+ - * /``; words have ``& | ^ << >>``."""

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
def dot(_: Any, left: Any, right: Any) -> Any:
    """The sum of four lanes' products, rounded in the same way wherever it is inlined."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        low, high = (
            [builder.shuffle_vector(each, each, ir.VectorType(ir.IntType(32), 2)(lanes)) for each in values]
            for lanes in ([0, 1], [2, 3])
        )
        fused = ("contract",)
        pair = builder.fadd(builder.fmul(*low), builder.fmul(*high, flags=fused), flags=fused)
        return builder.fadd(*(builder.extract_element(pair, ir.IntType(32)(lane)) for lane in (0, 1)))

    return left.dtype(left, right), emit


def _calling(name: str) -> Callable:
    """Emits a call of one of LLVM's own functions, on floats or on vectors of them."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind = values[0].type
        is_vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        signature = ir.FunctionType(kind, [kind] * len(values))
        return builder.call(builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", (), signature), values)

    return emit


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    return value(value), _calling("fabs")


@intrinsic
def smaller(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), _calling("minnum")


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), _calling("maxnum")


@intrinsic
def fused(_: Any, first: Any, second: Any, added: Any) -> Any:
    """``first * second + added``, as one instruction where the machine has it."""
    return first(first, second, added), _calling("fmuladd")


def _define(operation: Callable, instruction: str, *flags: str) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        return left if isinstance(left, Vector) and left == right else None

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=flags)

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, Vector, Vector)(emit)


_define(operator.add, "fadd", "contract")
_define(operator.sub, "fsub", "contract")
_define(operator.mul, "fmul", "contract")
_define(operator.truediv, "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
