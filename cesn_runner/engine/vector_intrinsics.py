"""The kernels' inner loops, as Numba intrinsics on explicit SIMD vectors.

Numba's auto-vectorizer handles none of them. LLVM splits the vectors to fit the CPU's registers.
An index into an array of vectors counts vectors, not numbers.
"""

import math
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument

WIDTH = 8  # doubles in one AVX-512 register, or two AVX2 registers
TANH_WIDTH = 2 * WIDTH  # two chains of multiply-adds hide each other's latency
SLICE_HEIGHT = 4  # rows of a sparse matrix that are summed at once

_TANH_SATURATION = 20.0  # beyond this, tanh rounds to ±1
_ROUNDING_CONSTANT = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
# tanh(r) ≈ r·P(r²) / Q(r²), with a relative error under 1e-18 for |r| ≤ ln(2)/4.
_PADE_NUMERATOR = (21.0, 1260.0, 10395.0)
_PADE_DENOMINATOR = (1.0, 210.0, 4725.0, 10395.0)
_INT32 = ir.IntType(32)


class VectorEmitter:
    """Emits LLVM instructions on vectors of `width` doubles."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.builder = builder
        self.width = width
        self.type = ir.VectorType(ir.DoubleType(), width)

    def make_constant(self, value: float) -> ir.Value:
        return ir.Constant(self.type, [value] * self.width)

    def broadcast_scalar(self, scalar: ir.Value) -> ir.Value:
        vector = self.builder.insert_element(self.make_constant(0.0), scalar, _INT32(0))
        zero_mask = ir.Constant(ir.VectorType(_INT32, self.width), None)
        return self.builder.shuffle_vector(vector, vector, zero_mask)

    def join_elements(self, elements: list[ir.Value]) -> ir.Value:
        """Concatenate vectors of width 1."""
        vector = self.make_constant(0.0)
        for index, element in enumerate(elements):
            scalar = self.builder.extract_element(element, _INT32(0))
            vector = self.builder.insert_element(vector, scalar, _INT32(index))
        return vector

    def split_elements(self, vector: ir.Value) -> list[ir.Value]:
        """Split `vector` into vectors of width 1."""
        masks = (ir.VectorType(_INT32, 1)([index]) for index in range(self.width))
        return [self.builder.shuffle_vector(vector, vector, mask) for mask in masks]

    def load_vector(self, data: ir.Value, index: ir.Value) -> ir.Value:
        return self.builder.load(self._get_address(data, index), align=8)

    def store_vector(self, value: ir.Value, data: ir.Value, index: ir.Value) -> None:
        self.builder.store(value, self._get_address(data, index), align=8)

    def multiply_add(self, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        """Compute a·b + c."""
        signature = ir.FunctionType(self.type, [self.type] * 3)
        name = f"llvm.fmuladd.v{self.width}f64"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, [a, b, c])

    def evaluate_polynomial(self, coefficients: tuple[float, ...], x: ir.Value) -> ir.Value:
        """Evaluate by Horner's rule. The coefficient of the highest power comes first."""
        value = self.make_constant(coefficients[0])
        for coefficient in coefficients[1:]:
            value = self.multiply_add(value, x, self.make_constant(coefficient))
        return value

    def compute_tanh(self, x: ir.Value) -> ir.Value:
        """Compute tanh(x) to a few ulp, with one division.

        With x = k·ln(2)/2 + r, the first term's tanh is (2ᵏ − 1) / (2ᵏ + 1), and the second's is a
        Padé approximant. The addition theorem combines the two fractions.
        """
        builder = self.builder
        constant = self.make_constant
        for comparison, limit in ((">", _TANH_SATURATION), ("<", -_TANH_SATURATION)):
            is_saturated = builder.fcmp_ordered(comparison, x, constant(limit))
            x = builder.select(is_saturated, constant(limit), x)
        rounded = self.multiply_add(x, constant(2 / math.log(2)), constant(_ROUNDING_CONSTANT))
        k = builder.fsub(rounded, constant(_ROUNDING_CONSTANT))
        r = self.multiply_add(k, constant(-math.log(2) / 2), x)
        r_squared = builder.fmul(r, r)
        numerator = builder.fmul(r, self.evaluate_polynomial(_PADE_NUMERATOR, r_squared))
        denominator = self.evaluate_polynomial(_PADE_DENOMINATOR, r_squared)
        integers = ir.VectorType(ir.IntType(64), self.width)
        exponent = builder.add(builder.bitcast(rounded, integers), integers([1023] * self.width))
        power = builder.bitcast(builder.shl(exponent, integers([52] * self.width)), self.type)
        below = builder.fsub(power, constant(1.0))
        above = builder.fadd(power, constant(1.0))
        return builder.fdiv(
            self.multiply_add(above, numerator, builder.fmul(below, denominator)),
            self.multiply_add(below, numerator, builder.fmul(above, denominator)),
        )

    def _get_address(self, data: ir.Value, index: ir.Value) -> ir.Value:
        return self.builder.gep(self.builder.bitcast(data, self.type.as_pointer()), [index])


def unpack_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> list[ir.Value]:
    """Convert an intrinsic's arrays to data pointers, and its integers to 64 bits."""
    return [
        context.make_array(value_type)(context, builder, value).data
        if isinstance(value_type, types.Array)
        else context.cast(builder, value, value_type, types.int64)
        for value_type, value in zip(signature.args, arguments, strict=True)
    ]


@intrinsic(prefer_literal=True)
def sum_slice(
    _: Any,
    out: Any,
    rows: Any,
    weights: Any,
    sources: Any,
    bounds: Any,
    index: Any,
    values: Any,
    lane_count: Any,
) -> Any:
    """Compute out[row, :] = Σ weight · values[source, :] for the rows of slice `index`."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, rows, weights, sources, bounds, index, values, _ = unpack_arguments(
            context, builder, signature, arguments
        )
        int64 = index.type
        lanes = VectorEmitter(builder, lane_count.literal_value)

        def load_scalar(data: ir.Value, base: ir.Value, offset: int) -> ir.Value:
            return builder.load(builder.gep(data, [builder.add(base, int64(offset))]))

        def load_source_values(column: ir.Value) -> list[ir.Value]:
            base = builder.mul(column, int64(SLICE_HEIGHT // 2))
            source_indices = []
            for offset in range(SLICE_HEIGHT // 2):
                pair = load_scalar(sources, base, offset)
                source_indices.append(builder.and_(pair, int64(2**32 - 1)))
                source_indices.append(builder.lshr(pair, int64(32)))
            return [lanes.load_vector(values, source) for source in source_indices]

        # Each row has an independent accumulator. With one lane, they share a single vector.
        is_single_lane = lanes.width == 1
        vectors = VectorEmitter(builder, SLICE_HEIGHT) if is_single_lane else lanes
        accumulators = [
            cgutils.alloca_once_value(builder, vectors.make_constant(0.0))
            for _ in range(1 if is_single_lane else SLICE_HEIGHT)
        ]
        start = load_scalar(bounds, index, 0)
        stop = load_scalar(bounds, index, 1)
        with cgutils.for_range_slice(builder, start, stop, int64(1)) as (column, _):
            terms = load_source_values(column)
            if is_single_lane:
                factors = [vectors.load_vector(weights, column)]
                terms = [vectors.join_elements(terms)]
            else:
                first_entry = builder.mul(column, int64(SLICE_HEIGHT))
                scalars = (load_scalar(weights, first_entry, row) for row in range(SLICE_HEIGHT))
                factors = [vectors.broadcast_scalar(scalar) for scalar in scalars]
            for factor, term, total in zip(factors, terms, accumulators, strict=True):
                builder.store(vectors.multiply_add(factor, term, builder.load(total)), total)
        row_sums = [builder.load(total) for total in accumulators]
        if is_single_lane:
            row_sums = vectors.split_elements(row_sums[0])
        first_row = builder.mul(index, int64(SLICE_HEIGHT))
        for offset, row_sum in enumerate(row_sums):
            lanes.store_vector(row_sum, out, load_scalar(rows, first_row, offset))

    return types.void(out, rows, weights, sources, bounds, index, values, lane_count), emit_code


@intrinsic
def apply_leaky_tanh(_: Any, state: Any, drive: Any, leak_rates: Any, index: Any) -> Any:
    """Compute state += leak_rates · (tanh(drive) − state) on vector `index` of TANH_WIDTH."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        state, drive, leak_rates, index = unpack_arguments(context, builder, signature, arguments)
        vectors = VectorEmitter(builder, TANH_WIDTH)
        previous = vectors.load_vector(state, index)
        change = builder.fsub(vectors.compute_tanh(vectors.load_vector(drive, index)), previous)
        updated = vectors.multiply_add(vectors.load_vector(leak_rates, index), change, previous)
        vectors.store_vector(updated, state, index)

    return types.void(state, drive, leak_rates, index), emit_code


@intrinsic
def copy_vector(_: Any, out: Any, out_index: Any, values: Any, index: Any) -> Any:
    """Copy vector `index` of `values` to vector `out_index` of `out`, both of WIDTH."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, out_index, values, index = unpack_arguments(context, builder, signature, arguments)
        vectors = VectorEmitter(builder, WIDTH)
        vectors.store_vector(vectors.load_vector(values, index), out, out_index)

    return types.void(out, out_index, values, index), emit_code


@intrinsic
def store_transposed(
    _: Any,
    out: Any,
    out_width: Any,
    out_rows: Any,
    block: Any,
    block_width: Any,
    row: Any,
    column: Any,
    scale: Any,
) -> Any:
    """Set out[out_rows[c], r] = int32(scale · block[r, c]) on the WIDTH² tile at (row, column)."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, out_width, out_rows, block, block_width, row, column, scale = unpack_arguments(
            context, builder, signature, arguments
        )
        vectors = VectorEmitter(builder, WIDTH)
        int64 = row.type
        integers = ir.VectorType(_INT32, WIDTH)
        half_width = WIDTH // 2
        scale = vectors.broadcast_scalar(builder.sitofp(scale, ir.DoubleType()))
        tile = []
        for k in range(WIDTH):
            start = builder.add(builder.mul(builder.add(row, int64(k)), block_width), column)
            values = vectors.load_vector(builder.gep(block, [start]), int64(0))
            tile.append(builder.fptosi(builder.fmul(values, scale), integers))
        low_mask = [k // 2 + WIDTH * (k % 2) for k in range(WIDTH)]
        masks = (integers(low_mask), integers([half_width + k for k in low_mask]))
        for _ in range(WIDTH.bit_length() - 1):  # log₂(WIDTH) perfect shuffles transpose the tile
            pairs = zip(tile[:half_width], tile[half_width:], strict=True)
            tile = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for k, vector in enumerate(tile):
            out_row = builder.load(builder.gep(out_rows, [builder.add(column, int64(k))]))
            start = builder.gep(out, [builder.add(builder.mul(out_row, out_width), row)])
            builder.store(vector, builder.bitcast(start, integers.as_pointer()), align=4)

    return types.void(out, out_width, out_rows, block, block_width, row, column, scale), emit_code
