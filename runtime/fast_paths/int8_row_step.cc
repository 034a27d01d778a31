#include "runtime/fast_paths/int8_row_step.h"

#include <algorithm>

namespace xg::runtime {

Int8RowStep::Int8RowStep(const PanelPath& path, const std::byte* packed)
    : PanelStep(path, packed),
      dynamic_(layer().takes_floats()),
      by_image_(dynamic_ && layer().kind == Layer::Kind::kConvolution),
      in_place_(!dynamic_ && layer().is_pointwise()),
      stride_(in_place_ ? layer().depth()
                        : round_up<int64_t>(layer().depth() + (dynamic_ && !by_image_ ? 0 : 16), 64)) {}

void Int8RowStep::reserve_rows(ScratchPlan& plan, size_t threads, int64_t slab_rows) {
  quantization_ = plan.add<RowQuantization>(threads, slab_rows);
  rows_ = plan.add<int8_t>(threads, slab_rows, stride_);
  image_quantization_ = plan.add<RowQuantization>(1, by_image_ ? extents().batch : 0);
  images_ = plan.add<int8_t>(1, by_image_ ? extents().batch : 0, image_stride());
}

void Int8RowStep::begin(const StepContext& context) const {
  if (!by_image_) return;
  const auto quantize = [&](int64_t first, int64_t end, size_t) {
    for (int64_t i = first; i < end; ++i) {
      image_quantization_.in(context)[i] =
          loops().quantize_row(input(context).as<float>() + i * image_elements(), image_elements(),
                               images_.in(context) + i * image_stride());
    }
  };
  parallel_for(context, extents().batch, static_cast<double>(image_elements()), quantize);
}

// Each image has its own zero point to pad with.
void Int8RowStep::gather_from_images(const StepContext& context, const Slab& slab) const {
  const int64_t pixels = extents().height * extents().width;
  for (int64_t done = 0, count = 0; done < slab.rows; done += count) {
    const int64_t image = (slab.first + done) / pixels;
    const int64_t pixel = (slab.first + done) % pixels;
    count = std::min(slab.rows - done, pixels - pixel);
    const RowQuantization chosen = image_quantization_.in(context)[image];
    TensorView bytes{.dtype = DType::kI8};
    bytes.data = reinterpret_cast<std::byte*>(images_.in(context) + image * image_stride());
    gather_windows(layer(), extents(), bytes, pixel, count, chosen.zero_point,
                   row_buffer(context, slab) + done * stride_, stride_);
    std::fill_n(quantization(context, slab) + done, count, chosen);
  }
}

const int8_t* Int8RowStep::gather_rows(const StepContext& context, const Slab& slab) const {
  const int64_t depth = layer().depth();
  if (in_place_) return input(context).as<int8_t>() + slab.first * depth;
  int8_t* rows = row_buffer(context, slab);
  if (by_image_) {
    gather_from_images(context, slab);
  } else if (dynamic_) {
    for (int64_t i = 0; i < slab.rows; ++i) {
      quantization(context, slab)[i] =
          loops().quantize_row(input(context).as<float>() + (slab.first + i) * depth, depth, rows + i * stride_);
    }
  } else {
    gather_windows(layer(), extents(), input(context), slab.first, slab.rows, layer().input.zero_point, rows, stride_);
  }
  return rows;
}

}  // namespace xg::runtime
