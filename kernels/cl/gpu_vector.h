// Four-element loads and stores for GPUs, which move a vector in one instruction only if it is aligned.
// The build sets ALIGNED when every row is a whole number of vectors.
#pragma once
#include "vector.h"

// The first `count` elements, then zeros.
INLINE vec read_first(const __global T *from, int count) {
    if (ALIGNED) return count > 0 ? *(const __global vec *)from : (vec)0;
    return load_first(from, count);
}

INLINE void write_first(__global T *to, vec value, int count) {
    if (ALIGNED && count >= VW) *(__global vec *)to = value;
    else store_lanes(to, value, 0, count);
}

// Four elements of a row-major matrix, with zeros outside it.
INLINE vec read_matrix(const __global T *matrix, int rows, int columns, int row, int column) {
    return read_first(matrix + (size_t)row * columns + column, row < rows ? columns - column : 0);
}
