#include "importers/pt2/ops/compose.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// PyTorch's numbers for them.
enum Interpolation : uint8_t { kLinear, kNearest, kCubic };
enum Outside : uint8_t { kZeros, kBorder, kReflection };

// One of the input elements that an output is made of, along one axis or along several.
struct Tap {
  Value index;
  Value weight;
  Value is_inside;
};

class Sampler {
 public:
  explicit Sampler(Call& c)
      : c_(c),
        mode_(c["interpolation_mode"].integer()),
        outside_(c["padding_mode"].integer()),
        aligned_(c["align_corners"].flag()) {
    XG_REQUIRE(mode_ >= kLinear && mode_ <= kCubic && outside_ >= kZeros && outside_ <= kReflection,
               "its mode is unknown");
  }

  // `coordinate` runs from -1 to 1 over the axis.
  std::vector<Tap> taps(Value coordinate, const Size& size) const {
    const Value scaled =
        c_.mul(plus(c_, coordinate, 1), times(c_, c_.size_value(aligned_ ? size - 1 : size, coordinate->dtype), 0.5));
    const Value unbounded = aligned_ ? scaled : plus(c_, scaled, -0.5);
    const Value source = mode_ == kCubic ? unbounded : brought_inside(unbounded, size);
    if (mode_ == kNearest) return {tap(c_.unary(Fn::kRound, source), like(c_, source, 1), size)};
    std::vector<Tap> result;
    for (int offset = mode_ == kCubic ? -1 : 0; offset <= (mode_ == kCubic ? 2 : 1); ++offset) {
      const Value position = plus(c_, c_.unary(Fn::kFloor, source), offset);
      const Value distance = c_.unary(Fn::kAbs, c_.sub(source, position));
      result.push_back(mode_ == kCubic ? tap(brought_inside(position, size), cubic_weight(c_, distance, -0.75), size)
                                       : tap(position, c_.sub(like(c_, source, 1), distance), size));
    }
    return result;
  }

 private:
  Tap tap(Value position, Value weight, const Size& size) const {
    const Value is_inside = is_within(c_, position, size);
    return {c_.cast(c_.where(is_inside, position, like(c_, position, 0)), DType::kI64), weight, is_inside};
  }

  Value brought_inside(Value position, const Size& size) const {
    if (outside_ == kZeros) return position;
    if (outside_ == kReflection) {
      const double edge = aligned_ ? 0 : -0.5;
      const Value span = c_.size_value(maximum(aligned_ ? size - 1 : size, 1), position->dtype);
      const Value phase = c_.binary(Fn::kFmod, c_.unary(Fn::kAbs, plus(c_, position, -edge)), times(c_, span, 2));
      position = plus(c_, c_.sub(span, c_.unary(Fn::kAbs, c_.sub(span, phase))), edge);
    }
    return clamp_index(c_, position, size);
  }

  Call& c_;
  int64_t mode_;
  int64_t outside_;
  bool aligned_;
};

Value grid_sample(Call& c) {
  const Value x = c["input"].floating();
  const int spatial_rank = x->rank() - 2;
  XG_REQUIRE(spatial_rank == 2 || spatial_rank == 3, "its input must have 4 or 5 axes");
  const Value grid = c.unsqueeze(merge_axes(c, c["grid"].as(x->dtype), 1, x->rank() - 1), 2);  // [N, points, 1, axes]
  const Sampler sampler(c);
  std::vector<Tap> corners;
  for (int axis = 2; axis < x->rank(); ++axis) {
    const std::vector<Tap> taps = sampler.taps(c.select(grid, 3, x->rank() - 1 - axis), x->shape[axis]);
    std::vector<Tap> extended;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps) {
        extended.push_back({c.add(c.mul(corner.index, c.size_value(x->shape[axis])), tap.index),
                            c.mul(corner.weight, tap.weight), c.binary(Fn::kAnd, corner.is_inside, tap.is_inside)});
      }
    }
    corners = corners.empty() ? taps : extended;
  }
  const Value pixels = merge_axes(c, channels_last(c, x), 1, x->rank() - 1);  // Whole pixels are gathered.
  Value sum = nullptr;
  for (const Tap& corner : corners) {
    sum = plus_optional(
        c, c.mul(c.where(corner.is_inside, c.gather(pixels, 1, corner.index), like(c, x, 0)), corner.weight), sum);
  }
  const Shape points = part_of(c.result_shape(), 2, x->rank());
  return channels_first(c, c.reshape(sum, spliced(sum->shape, 1, 2, points)));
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
