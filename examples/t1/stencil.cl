// out[y][x] is the sum of the RADIUS elements on each side of in[y][x] in its row, and itself. Rows wrap around.
#define RADIUS 2

__kernel void stencil(const int width, __global const float *in, __global float *out)
{
    const int x = get_global_id(0);
    for (int row = 0; row < ROWS; row++) {
        const int start = (get_global_id(1) * ROWS + row) * width;
        float sum = 0;
        for (int offset = -RADIUS; offset <= RADIUS; offset++)
            sum += in[start + ((x + offset) & (width - 1))];  // the width is a power of two
        out[start + x] = sum;
    }
}
