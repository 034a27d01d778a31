#include "graph/compose/grids.h"

#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Value grid_sample(Call& c) {
  const int64_t mode = c["interpolation_mode"].integer();
  const int64_t outside = c["padding_mode"].integer();
  XG_REQUIRE(mode >= 0 && mode <= Sampling::kCubic && outside >= 0 && outside <= Sampling::kReflection,
             "its mode is unknown");
  const Value x = c["input"].floating();
  return sampled(
      c, x, c["grid"].as(x->dtype),
      {static_cast<Sampling::Interpolation>(mode), static_cast<Sampling::Outside>(outside), c["align_corners"].flag()});
}

constexpr Row kGridRows[] = {
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample},
    {"affine_grid_generator",
     [](Call& c) { return affine_grid(c, c["theta"].floating(), c["size"].sizes(), c["align_corners"].flag()); }},
};

}  // namespace

Family grid_family() { return {"Grid sampling", kGridRows}; }

}  // namespace xg::importers::pt2
