// gemmlowp's product behind a C function, for gemmlowp_peer.py.
#include <gemmlowp/public/gemmlowp.h>

extern "C" void qgemm(int threads, int m, int n, int k, const uint8_t* lhs, const uint8_t* rhs, uint8_t* result,
                      int lhs_offset, int rhs_offset, int multiplier, int shift, int result_offset) {
  using namespace gemmlowp;
  static auto* context = new GemmContext;
  context->set_max_num_threads(threads);
  const MatrixMap<const uint8_t, MapOrder::RowMajor> left(lhs, m, k);
  const MatrixMap<const uint8_t, MapOrder::ColMajor> right(rhs, k, n);
  MatrixMap<uint8_t, MapOrder::ColMajor> out(result, m, n);
  const auto stages = std::make_tuple(OutputStageQuantizeDownInt32ByFixedPoint{multiplier, shift, result_offset},
                                      OutputStageSaturatingCastToUint8());
  GemmWithOutputPipeline<uint8_t, uint8_t, DefaultL8R8BitDepthParams>(context, left, right, &out, lhs_offset,
                                                                      rhs_offset, stages);
}
