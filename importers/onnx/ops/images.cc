#include "graph/compose/control.h"
#include "graph/compose/detection.h"
#include "graph/compose/grids.h"
#include "graph/compose/movement.h"
#include "graph/compose/selection.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

Value grid_sample(Call& c) {
  const std::string_view mode = c["mode"].choice({"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view outside = c["padding_mode"].choice({"zeros", "border", "reflection"});
  const Sampling how = {mode == "nearest"         ? Sampling::kNearest
                        : mode.ends_with("cubic") ? Sampling::kCubic
                                                  : Sampling::kLinear,
                        outside == "zeros"    ? Sampling::kZeros
                        : outside == "border" ? Sampling::kBorder
                                              : Sampling::kReflection,
                        c["align_corners"].flag()};
  const Value x = c.at(0);
  return sampled(c, x, c.cast(c.at(1, x->rank()), x->dtype), how);
}

Value align_regions(Call& c) {
  const bool is_aligned = c.opset() >= 16 && c["coordinate_transformation_mode"].choice(
                                                 {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const RegionPooling how = {c["output_height"].count(1),
                             c["output_width"].count(1),
                             c["spatial_scale"].real(1),
                             c["sampling_ratio"].integer(0),
                             is_aligned,
                             c["mode"].choice({"avg", "max"}) == "max"};
  return region_align(c, c.at(0), c.at(1), c.at(2, 1), how);
}

// [batch, boxes, 4], with the lower corner first.
Value box_corners(Call& c) {
  const Value first = c.slice(c.at(0, 3), 2, 0, 2);
  const Value second = c.slice(c.at(0, 3), 2, 2, 2);
  if (!c["center_point_box"].flag())
    return c.concat({c.binary(Fn::kMinimum, first, second), c.binary(Fn::kMaximum, first, second)}, 2);
  return c.concat({c.sub(first, times(c, second, 0.5)), c.add(first, times(c, second, 0.5))}, 2);
}

// One iteration for each class of each image, which adds its rows of [image, class, box].
Datum suppress_boxes(Call& c) {
  const Value boxes = box_corners(c);
  const Size classes = c.at(1, 3)->shape[1];
  const Value scores = merge_axes(c, c.at(1), 0, 2);
  const Value most = c.has(2) ? c.clamp(c.scalar_at(2), 0, kInfinity) : c.integer(0);
  const Value overlap = c.has(3) ? c.scalar_at(3) : c.scalar(0);
  const Value least = c.has(4) ? c.scalar_at(4) : nullptr;
  const auto add_class = [&](Value index, const Values& rows) {
    const Value own = row_at(c, scores, 0, index);
    const Value image = c.div(index, c.size_value(classes));
    const Value places = least != nullptr ? true_places(c, c.binary(Fn::kLess, least, own)) : c.iota(own->shape[0]);
    const Value candidates = c.take(row_at(c, boxes, 0, image), 0, places);
    const Value kept = c.take(places, 0, non_maximum_suppression(c, candidates, c.take(own, 0, places), overlap, most));
    const Value label = c.binary(Fn::kRemainder, index, c.size_value(classes));
    return Iteration{{c.concat(
        {rows[0], stack(c, {c.broadcast(image, kept->shape), c.broadcast(label, kept->shape), kept}, 1)}, 0)}};
  };
  return typed(scan(c, scores->shape[0], {c.full({0, 3}, 0, DType::kI64)}, add_class, 1)[0]);
}

constexpr Row kImageRows[] = {
    {"RoiAlign", align_regions},
    {"NonMaxSuppression", suppress_boxes},
    {"GridSample", grid_sample},
    {"AffineGrid", [](Call& c) { return affine_grid(c, c.at(0), c.sizes(c.at(1, 1)), c["align_corners"].flag()); }},
};

}  // namespace

Family image_family() { return {"Sampling and detection", kImageRows}; }

}  // namespace xg::importers::onnx
