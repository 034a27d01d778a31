#pragma once

// What the int8 products share: a slab's rows as bytes, be they quantized on the way or gathered from windows.

#include "runtime/fast_paths/panel_step.h"

namespace xg::runtime {

class Int8RowStep : public PanelStep {
 protected:
  Int8RowStep(const PanelPath& path, const std::byte* packed);

  void reserve_rows(ScratchPlan& plan, size_t threads, int64_t slab_rows);
  // Returns the slab's first row, which lies in the input or in row_buffer().
  const int8_t* gather_rows(const StepContext& context, const Slab& slab) const;

  bool is_dynamic() const { return dynamic_; }
  int64_t row_stride() const { return stride_; }
  int8_t* row_buffer(const StepContext& context, const Slab& slab) const { return rows_.in(context, slab.thread); }
  // Of each row of a dynamic layer.
  RowQuantization* quantization(const StepContext& context, const Slab& slab) const {
    return quantization_.in(context, slab.thread);
  }

 private:
  void begin(const StepContext& context) const final;
  void gather_from_images(const StepContext& context, const Slab& slab) const;
  int64_t image_elements() const { return extents().in_height * extents().in_width * layer().in_channels; }
  int64_t image_stride() const { return round_up<int64_t>(image_elements(), 64); }

  bool dynamic_;
  bool by_image_;  // A dynamic convolution quantizes whole images, and not rows.
  bool in_place_;  // Whether the input already holds the rows.
  int64_t stride_;
  ScratchPlan::Array<RowQuantization> quantization_;
  ScratchPlan::Array<int8_t> rows_;
  ScratchPlan::Array<RowQuantization> image_quantization_;
  ScratchPlan::Array<int8_t> images_;
};

}  // namespace xg::runtime
