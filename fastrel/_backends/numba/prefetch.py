"""Prefetch instructions for Numba's loops."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE_FLOATS = 16
# The second cache can wait for several times as many lines as the first, so it serves a stream of far rows.
FIRST_CACHE, SECOND_CACHE = 3, 2
ROWS_AHEAD = 48


def emit_prefetch(builder: Any, address: Any, cache: int) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, *map(cgutils.int32_t, (0, cache, 1))])  # 0 to read, and 1 for data


def _into(cache: int) -> Any:
    def _prefetch(typing: Any, array: Any, index: Any) -> Any:
        """Ask for the cache line of a row, and go on. An index out of range does no harm."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            view = context.make_array(array)(context, builder, arguments[0])
            row = context.cast(builder, arguments[1], index, types.intp)
            offset = builder.mul(row, builder.extract_value(view.strides, 0))
            emit_prefetch(
                builder, builder.gep(builder.bitcast(view.data, cgutils.voidptr_t), [offset]), cache
            )

        return types.void(array, index), generate

    return intrinsic(_prefetch)


prefetch, prefetch_early = _into(FIRST_CACHE), _into(SECOND_CACHE)
