#pragma once

// What detectors need.

#include <cstdint>

#include "graph/builder.h"
#include "graph/compose/windows.h"

namespace xg::graph::compose {

// The indices of the boxes [N, 4], as two corners, that no better one overlaps by more than `threshold`, best first.
// `most` may be null.
Value non_maximum_suppression(const Builder& b, Value boxes, Value scores, Value threshold, Value most = nullptr);

struct RegionPooling {
  Size height;
  Size width;
  double scale;
  int64_t samples;             // Along each axis of a bin, or 0 or less for about one a pixel.
  bool is_aligned;             // Pixel centres lie at halves, and a region may be smaller than a pixel.
  bool takes_maximum = false;  // Of the weighted pixels, as ONNX has it.
};

// Pools images [N, C, H, W] over the regions [R, 4], each two corners (x, y) in one of `images` [R]. Gives [R, C, h,
// w].
Value region_align(const Builder& b, Value x, Value regions, Value images, const RegionPooling& how);

// A convolution whose taps are moved by offsets [N, offset groups * taps * 2, out height, out width], y before x.
// `mask` and `bias` may be null. Of the axes, only the padding before counts.
Value deformed_convolution(const Builder& b, Value x, Value weight, Value offsets, Value mask, Value bias,
                           const WindowAxes& axes, int64_t groups, int64_t offset_groups);

}  // namespace xg::graph::compose
