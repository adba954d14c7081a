"""A weighted sum of scattered rows, held in registers. Numba alone would keep it in memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastrel._backends.numba.prefetch import LINE_FLOATS, ROWS_AHEAD, SECOND_CACHE, emit_prefetch

_INT = cgutils.intp_t


def splat(builder: Any, x: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(x.type, count)(None), x, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, count)(None))


def sum_block(n_columns: int) -> Any:
    """An intrinsic that sets `out[row] = values[first:stop] @ dense[others[first:stop]]`.

    It does so for `n_columns` from `column` on, and returns the next column. Each row is contiguous.
    """
    vector = ir.VectorType(ir.FloatType(), n_columns)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        others, values, dense, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(4)
        )
        row, first, stop, column = arguments[4:]
        last = builder.sub(builder.extract_value(others.shape, 0), _INT(1))

        def cell(array: Any, row: Any) -> Any:
            offset = builder.mul(row, builder.extract_value(array.strides, 0))
            return builder.gep(cgutils.pointer_add(builder, array.data, offset), [column])

        def cell_of(entry: Any) -> Any:
            other = builder.load(builder.gep(others.data, [entry]))
            return cell(dense, context.cast(builder, other, signature.args[0].dtype, types.intp))

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, stop, first) as loop:
            ahead = builder.add(loop.index, _INT(ROWS_AHEAD))
            ahead = cell_of(builder.select(builder.icmp_signed("<", ahead, last), ahead, last))
            for offset in sorted({*range(0, n_columns, LINE_FLOATS), n_columns - 1}):
                emit_prefetch(builder, builder.gep(ahead, [_INT(offset)]), SECOND_CACHE)
            factor = splat(builder, builder.load(builder.gep(values.data, [loop.index])), n_columns)
            terms = builder.load(builder.bitcast(cell_of(loop.index), vector.as_pointer()), align=4)
            product = builder.fmul(factor, terms, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), builder.bitcast(cell(out, row), vector.as_pointer()), align=4)
        return builder.add(column, _INT(n_columns))

    @intrinsic
    def block(
        typing: Any,
        others: Any,
        values: Any,
        dense: Any,
        out: Any,
        row: Any,
        first: Any,
        stop: Any,
        column: Any,
    ) -> Any:
        return types.intp(others, values, dense, out, *[types.intp] * 4), generate

    return block
