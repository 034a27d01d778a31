#include "runtime/kernels/kernels.h"

#include "runtime/kernels/simd/float_loops.h"

namespace xg::runtime {

Result<std::unique_ptr<Step>> make_kernel(const fb::Step& step) {
  switch (step.work_type()) {
    case fb::Work::Map:
      return make_map(*step.work_as_Map());
    case fb::Work::Copy:
      return make_copy();
    case fb::Work::Gather:
      return make_gather();
    case fb::Work::Scatter:
      return make_scatter(*step.work_as_Scatter());
    case fb::Work::Reduce:
      return make_reduce(*step.work_as_Reduce());
    case fb::Work::Scan:
      return make_scan(*step.work_as_Scan());
    case fb::Work::Sort:
      return make_sort(*step.work_as_Sort());
    case fb::Work::Normalize:
      return make_normalize(*step.work_as_Normalize());
    case fb::Work::Attention:
      return make_attention(*step.work_as_Attention());
    case fb::Work::Rope:
      return make_rope(*step.work_as_Rope());
    case fb::Work::QuantizedMatmul:
      return make_quantized_matmul(*step.work_as_QuantizedMatmul());
    case fb::Work::Check:
      return make_check(*step.work_as_Check());
    case fb::Work::DoubleProduct:
      return make_double_product();
    case fb::Work::Resample:
      return make_resample();
    case fb::Work::Recurrent:
      return make_recurrent(*step.work_as_Recurrent());
    case fb::Work::Fourier:
      return make_fourier(*step.work_as_Fourier());
    case fb::Work::Measure:
      return make_measure(*step.work_as_Measure());
    default:
      return failure(Code::kInvalidModel, "there is no kernel number ", static_cast<int>(step.work_type()));
  }
}

std::string_view simd_target() { return float_loops().target; }

}  // namespace xg::runtime
