#include "graph/compose/convolutions.h"

#include "graph/compose/arithmetic.h"
#include "graph/compose/shapes.h"
#include "graph/compose/windows.h"
#include "importers/pt2/ops/table.h"
#include "importers/pt2/ops/windows.h"

namespace xg::importers::pt2 {
namespace {

Value convolve(Call& c, bool transposed) {
  c.ignore({"benchmark", "deterministic", "cudnn_enabled", "allow_tf32"});
  const Value weight = c["weight"].floats();
  XG_REQUIRE(weight->rank() >= 3 && weight->rank() <= 5, "its weight must have 3 to 5 axes");
  const Convolution how = {read_window(c, static_sizes(part_of(weight->shape, 2, weight->rank()))),
                           c["output_padding"].per_axis(weight->rank() - 2, 0), c["groups"].integer(1), transposed};
  const Value input = c.self().floats();
  return convolved(c, input, weight, c["bias"].optional_floats(), how);
}

Value im2col(Call& c) {
  const Value x = c.self().tensor();
  const Value columns =
      columns_of(c, with_batch(c, x, 2), read_window(c, c["kernel_size"].per_axis(2, 0)), like(c, x, 0));
  return x->rank() == 3 ? c.squeeze(columns, {0}) : columns;
}

// Adds each element to the pixel that im2col would have taken it from. The padding goes to one pixel more.
Value col2im(Call& c) {
  c.ignore({"output_size"});
  const Value x = c.with_rank(c.self().tensor(), 3);
  const Shape shape = c.result_shape();
  const Shape image = part_of(shape, static_cast<int>(shape.size()) - 3, static_cast<int>(shape.size()));
  const Size pixels = image[1] * image[2];
  const Value sources = columns_of(c, c.reshape(c.iota(pixels), {1, 1, image[1], image[2]}),
                                   read_window(c, c["kernel_size"].per_axis(2, 0)), c.size_value(pixels));
  return c.reshape(summed_into_pixels(c, x, sources, joined({x->shape[0]}, image)), shape);
}

constexpr Row kConvolutionRows[] = {
    {"conv1d conv2d conv3d", [](Call& c) { return convolve(c, false); }},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", [](Call& c) { return convolve(c, true); }},
    {"convolution _convolution", [](Call& c) { return convolve(c, c["transposed"].flag()); }},
    {"im2col", im2col},
    {"col2im", col2im},
};

}  // namespace

Family convolution_family() { return {"Convolutions", kConvolutionRows}; }

}  // namespace xg::importers::pt2
