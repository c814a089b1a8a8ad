// Each work-item handles WPT neighbouring elements.
__kernel void saxpy(int n, __global const float *x, __global const float *y, __global float *out) {
    const size_t first = get_global_id(0) * WPT;
    for (int i = 0; i < WPT; i++)
        out[first + i] = 2 * x[first + i] + y[first + i];
}
