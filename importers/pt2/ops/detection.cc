
#include "graph/compose/detection.h"

#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Datum suppress(Call& c) {
  const Value kept =
      non_maximum_suppression(c, c["dets"].floats(), c["scores"].floats(), c["iou_threshold"].as(DType::kF64));
  // The export asserts that two boxes or more are kept, only because tracing assumed so. The model itself does not.
  c.symbols().waive_assumed_minimum(c.result_meta().sizes.at(0));
  return c.checked_result(0, kept);
}

Value align_regions(Call& c) {
  const Value regions = c["rois"].as(c.result_dtype());
  return region_align(c, c["input"].floats(), c.slice(regions, 1, 1, 4), c.select(regions, 1, 0),
                      {c["pooled_height"].size(), c["pooled_width"].size(), c["spatial_scale"].real(),
                       c["sampling_ratio"].integer(), c["aligned"].flag()});
}

Value deform(Call& c) {
  WindowAxes axes;
  for (const char* axis : {"_h", "_w"}) {
    const auto number = [&](const char* name) { return c[cat(name, axis)].integer(); };
    axes.push_back({.stride = number("stride"), .dilation = number("dilation"), .before = number("pad")});
  }
  const Value mask = c["mask"].floats();
  return deformed_convolution(c, c["input"].floats(), c["weight"].floats(), c["offset"].floats(),
                              c["use_mask"].flag() ? mask : nullptr, c["bias"].optional_floats(), axes,
                              c["groups"].integer(), c["offset_groups"].integer());
}

constexpr Row kDetectionRows[] = {
    {"torchvision::nms", suppress},
    {"torchvision::roi_align", align_regions},
    {"torchvision::deform_conv2d", deform},
};

}  // namespace

Family detection_family() { return {"Detection", kDetectionRows}; }

}  // namespace xg::importers::pt2
