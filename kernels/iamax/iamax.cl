#include "../blas/share.h"

typedef struct {
    real size;
    int index;
} partial;

#define NOTHING ((partial){-1, 0})
#define RESULT int
#define ANSWER(p) (p).index

partial combine(partial a, partial b) { return b.size > a.size || (b.size == a.size && b.index < a.index) ? b : a; }

partial scan(int n, __global const real *x, __global const real *y) {
    // Each lane keeps its largest size and the turn on which it first met it. RUN is exact as a real.
    vec sizes = -1, turns = 0, turn = 0;
    for (size_t i = FIRST, end = END(n); i < end; i += STEP, turn += 1) {
        typedef many unit;
        const vec size = fabs(AT(x));
        turns = size > sizes ? turn : turns;
        sizes = size > sizes ? size : sizes;
    }

    const lanes size = {sizes}, when = {turns};
    partial best = NOTHING;
    for (int lane = 0; lane < VW; lane++)
        best = combine(best, (partial){size.lane[lane], (FIRST + (size_t)when.lane[lane] * STEP) * VW + lane});
    FOR_LEFTOVERS(n) best = combine(best, (partial){fabs(x[i]), i});
    return best;
}

#include "../blas/reduction.h"
