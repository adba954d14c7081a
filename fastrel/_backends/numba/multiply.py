"""A matrix product of cache-sized operands, blocked in registers, as in csrc/cpu/multiply.h.

A BLAS packs both operands at each call, and may not know the processor's widest registers. Numba alone would
keep the sums in memory, so the innermost block is written in LLVM's terms.
"""

from typing import Any

from llvmlite import binding, ir
from numba import float32, types
from numba.core import cgutils
from numba.extending import intrinsic

from fastrel._backends.numba.row_sums import splat
from fastrel._jit import jit

_LANES, _MOST_VECTORS = (16, 4) if binding.get_host_cpu_features().get("avx512f") else (8, 2)
_ROWS = 6
_FLOAT, _INT = ir.FloatType(), cgutils.intp_t


def _block_of(n_columns: int) -> Any:
    """`multiply` for six rows and `n_columns`. Past the last row it repeats the first, and stores nothing."""
    vector = ir.VectorType(_FLOAT, n_columns)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, out = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in range(3)
        )
        add, first_row, column = values[3:]

        def at(array: Any, i: Any, j: Any, kind: Any = vector) -> Any:
            down, across = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(i, down), builder.mul(j, across))
            start = builder.bitcast(array.data, cgutils.voidptr_t)
            return builder.bitcast(builder.gep(start, [offset]), kind.as_pointer())

        n_rows = builder.extract_value(out.shape, 0)
        rows = [builder.add(first_row, _INT(r)) for r in range(_ROWS)]
        exists = [builder.icmp_signed("<", row, n_rows) for row in rows]
        rows = [builder.select(flag, row, first_row) for flag, row in zip(exists, rows, strict=True)]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(left.shape, 1)) as loop:
            terms = builder.load(at(right, loop.index, column), align=4)
            for row, total in zip(rows, sums, strict=True):
                factor = splat(builder, builder.load(at(left, row, loop.index, _FLOAT)), n_columns)
                product = builder.fmul(factor, terms, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, flag, total in zip(rows, exists, sums, strict=True):
            with builder.if_then(flag):
                target = at(out, row, column)
                with builder.if_then(add):
                    builder.store(builder.fadd(builder.load(total), builder.load(target, align=4)), total)
                builder.store(builder.load(total), target, align=4)

    @intrinsic
    def block(typing: Any, left: Any, right: Any, out: Any, add: Any, row: Any, column: Any) -> Any:
        return types.void(left, right, out, types.boolean, types.intp, types.intp), generate

    return block


_widest, _double, _single, _four, _one = map(_block_of, (_MOST_VECTORS * _LANES, 2 * _LANES, _LANES, 4, 1))


@jit(signature=types.void(float32[:, :], float32[:, :], float32[:, :], types.boolean))
def multiply(left: Any, right: Any, out: Any, add: bool) -> None:
    """out = left @ right, plus `out` itself if `add`. Each row of `right` and of `out` is contiguous."""
    column = 0
    while column < out.shape[1]:
        size = _MOST_VECTORS * _LANES
        while column + size > out.shape[1]:
            size = size // 2 if size > _LANES else 4 if size > 4 else 1
        for row in range(0, out.shape[0], _ROWS):
            if size == _MOST_VECTORS * _LANES:
                _widest(left, right, out, add, row, column)
            elif size == 2 * _LANES:
                _double(left, right, out, add, row, column)
            elif size == _LANES:
                _single(left, right, out, add, row, column)
            elif size == 4:
                _four(left, right, out, add, row, column)
            else:
                _one(left, right, out, add, row, column)
        column += size
