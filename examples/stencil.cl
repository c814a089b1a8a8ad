// Each work-item smooths ROWS elements of one column. The grid is rounded up, so it checks its bounds.
__kernel void stencil(int height, int width, __global const float *x, __global float *y) {
    const int j = get_global_id(0), pitch = width + 2;
    for (int row = 0; row < ROWS; row++) {
        const int i = get_global_id(1) * ROWS + row;
        if (i < height && j < width) {
            __global const float *at = x + (i + 1) * pitch + j + 1;
            y[i * width + j] = 0.2f * (at[0] + at[-pitch] + at[pitch] + at[-1] + at[1]);
        }
    }
}
