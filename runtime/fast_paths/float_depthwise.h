#pragma once

#include "runtime/fast_paths/panel_step.h"

namespace xg::runtime {

// A panel holds the biases, and then each tap's weights.
class FloatDepthwise : public PanelPath {
 public:
  explicit FloatDepthwise(const Layer& layer) { add_layer(layer, (1 + layer.taps()) * 4, 0); }

  void pack(const ConstantLookup& constants, std::byte* packed) const override;
  std::unique_ptr<Step> make_step(const std::byte* packed) const override;
};

}  // namespace xg::runtime
