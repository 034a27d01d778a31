#include "graph/compose/grids.h"

#include "graph/compose/arithmetic.h"
#include "graph/compose/shapes.h"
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

Value affine_grid(Call& c) {
  const Value theta = c["theta"].floating();  // [N, axes, axes + 1]
  const Shape size = c["size"].sizes();
  const int spatial_rank = static_cast<int>(size.size()) - 2;
  XG_REQUIRE(theta->rank() == 3 && (spatial_rank == 2 || spatial_rank == 3), "its size must have 4 or 5 axes");
  const bool aligned = c["align_corners"].flag();
  const auto column = [&](int index) {
    const Value values = c.select(theta, 2, index);
    return c.reshape(values, spliced(values->shape, 1, 1, Shape(spatial_rank, 1)));
  };
  Value grid = column(spatial_rank);
  for (int i = 0; i < spatial_rank; ++i) {
    const Size& length = size[2 + i];
    const Value from_middle = c.sub(times(c, c.iota(length, 1 + i, spatial_rank + 2), 2), c.size_value(length - 1));
    const Value coordinate =
        c.div(c.cast(from_middle, theta->dtype), c.size_value(aligned ? maximum(length - 1, 1) : length, theta->dtype));
    grid = c.add(grid, c.mul(coordinate, column(spatial_rank - 1 - i)));
  }
  return grid;
}

constexpr Row kGridRows[] = {
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample},
    {"affine_grid_generator", affine_grid},
};

}  // namespace

Family grid_family() { return {"Grid sampling", kGridRows}; }

}  // namespace xg::importers::pt2
