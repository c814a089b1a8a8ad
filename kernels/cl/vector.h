// `vec`: VW elements of type T, with loads and stores at any element's address. The build defines T and VW.
#pragma once

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

typedef JOIN(T, VW) vec;

// A packed struct is one unaligned move on a CPU, where PoCL's vloadn goes element by element.
typedef struct __attribute__((packed, aligned(sizeof(T)))) {
    vec value;
} unaligned_vec;

typedef union {
    vec whole;
    T lane[VW];
} lanes;

INLINE vec load(const __global T *from) { return ((const __global unaligned_vec *)from)->value; }

INLINE void store(__global T *to, vec value) { ((__global unaligned_vec *)to)->value = value; }

// The first `count` elements, then zeros. Any count is allowed, and nothing past it is read.
INLINE vec load_first(const __global T *from, int count) {
    if (count >= VW) return load(from);
    lanes value = {(vec)0};
    UNROLL for (int i = 0; i < VW - 1; i++)
        if (i < count) value.lane[i] = from[i];
    return value.whole;
}

// Stores the lanes from `first` up to `end`, as far as the vector has them.
INLINE void store_lanes(__global T *to, vec whole, int first, int end) {
    if (first <= 0 && end >= VW) {
        store(to, whole);
        return;
    }
    const lanes value = {whole};
    UNROLL for (int i = 0; i < VW; i++)
        if (i >= first && i < end) to[i] = value.lane[i];
}
