#include "graph/compose/resizing.h"

#include <algorithm>

#include "graph/compose/shapes.h"
#include "graph/reference/interpreter.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

struct Stretch {
  int axis;
  Size in;
  Size out;
  Value scale;            // A rank-0 float32.
  double known;           // The same, if the node gives it as a constant; or 0.
  Value first = nullptr;  // Of a region to crop, from 0 to 1.
  Value last = nullptr;
};

Size scaled_size(Call& c, const Size& in, Value scale, double known) {
  if (known >= 1 && known == std::floor(known)) return scaled(in, known);
  return c.size(c.cast(c.mul(c.size_value(in, DType::kF32), scale), DType::kI64));
}

std::string_view aspect_policy(Call& c) {
  return c["keep_aspect_ratio_policy"].choice({"stretch", "not_larger", "not_smaller"});
}

void keep_aspect_ratio(Call& c, std::vector<Stretch>& stretches) {
  const std::string_view policy = aspect_policy(c);
  if (policy == "stretch" || stretches.empty()) return;
  Value scale = stretches[0].scale;
  for (const Stretch& each : stretches)
    scale = c.binary(policy == "not_larger" ? Fn::kMinimum : Fn::kMaximum, scale, each.scale);
  for (Stretch& each : stretches) {
    each.scale = scale;
    each.out = c.size(c.cast(plus(c, c.mul(scale, c.size_value(each.in, DType::kF32)), 0.5), DType::kI64));
  }
}

std::vector<Stretch> read_stretches(Call& c, Value x, Value scales, Value sizes) {
  XG_REQUIRE((scales == nullptr) != (sizes == nullptr), "it needs either scales or sizes");
  const Axes axes = c["axes"].given() ? wrap_axes(c["axes"].integers(), x->rank()) : graph::identity_order(x->rank());
  XG_REQUIRE((scales != nullptr ? scales : sizes)->shape == Shape{std::ssize(axes)},
             "it needs a scale or size for each axis");
  const Shape out = sizes != nullptr ? c.sizes(sizes) : Shape();
  std::vector<Stretch> stretches;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Size& in = x->shape[axes[i]];
    if (sizes != nullptr) {
      stretches.push_back(
          {axes[i], in, out[i], c.div(c.size_value(out[i], DType::kF32), c.size_value(in, DType::kF32)), 0});
      continue;
    }
    const Value scale = c.select(scales, 0, i);
    const double known = scale->is_constant ? evaluate_constant(scale).floats()[0] : 0;
    XG_REQUIRE(known > 0 || !scale->is_constant, "its scales must be positive");
    stretches.push_back({axes[i], in, scaled_size(c, in, scale, known), scale, known});
  }
  if (sizes != nullptr) keep_aspect_ratio(c, stretches);
  c.ignore({"keep_aspect_ratio_policy"});
  return stretches;
}

// Where each result lies in the input. This is in float32, as in ONNX Runtime, since it may then be rounded.
Value source_positions(Call& c, const Stretch& s, std::string_view mode) {
  const auto number = [&](const Size& size) { return c.size_value(size, DType::kF32); };
  const auto unless_single = [&](Value usual, Value single) {
    return c.where(c.size_value(at_most(2, s.out), DType::kBool), usual, single);
  };
  const Value places = c.cast(c.iota(s.out), DType::kF32);
  if (mode == "asymmetric") return c.div(places, s.scale);
  if (mode == "align_corners") return c.div(c.mul(places, number(s.in - 1)), number(maximum(s.out - 1, 1)));
  if (mode == "tf_crop_and_resize") {
    const Value offsets =
        c.div(c.mul(c.mul(places, c.sub(s.last, s.first)), number(s.in - 1)), number(maximum(s.out - 1, 1)));
    return unless_single(c.add(c.mul(s.first, number(s.in - 1)), offsets),
                         c.mul(times(c, c.add(s.first, s.last), 0.5), number(s.in - 1)));
  }
  const Value centres = c.div(plus(c, places, 0.5), s.scale);
  if (mode == "tf_half_pixel_for_nn") return centres;
  const Value sources = plus(c, centres, -0.5);
  if (mode == "pytorch_half_pixel") return unless_single(sources, c.scalar(0));
  if (mode == "half_pixel") return sources;
  return c.add(times(c, c.sub(number(s.in), c.div(number(s.out), s.scale)), 0.5), sources);
}

Value nearest_position(Call& c, Value source, const Stretch& s, std::string_view rounding) {
  if (rounding == "round_prefer_floor") return c.unary(Fn::kCeil, plus(c, source, -0.5));
  if (rounding == "round_prefer_ceil") return c.unary(Fn::kFloor, plus(c, source, 0.5));
  // Before opset 11 there was no choice, and ONNX Runtime rounds up when it shrinks.
  if (c.opset() < 11)
    return c.where(c.binary(Fn::kLess, s.scale, 1.0), c.unary(Fn::kCeil, source), c.unary(Fn::kFloor, source));
  return c.unary(rounding == "ceil" ? Fn::kCeil : Fn::kFloor, source);
}

// Whether it is what the graph's own Resize computes.
bool is_plain_bilinear(Value x, const std::vector<Stretch>& stretches, std::string_view mode) {
  const auto suits = [&](const Stretch& s) {
    const bool is_centred = mode == "half_pixel" || (mode == "pytorch_half_pixel" && (s.out.lowest() > 1 || s.in == 1));
    return s.axis >= 2 && (mode == "align_corners" ||
                           (is_centred && ResizedAxis{s.axis, s.in, s.out, s.known, false}.steps_by_size_ratio()));
  };
  return x->rank() == 4 && x->dtype == DType::kF32 && std::ranges::all_of(stretches, suits);
}

Value resized(Call& c, Value scales, Value sizes) {
  Value x = c.at(0);
  const DType dtype = x->dtype;
  const bool is_old = c.opset() < 11;
  const std::string_view kind = c["mode"].choice({"nearest", "linear", "bilinear", "cubic"});
  const std::string_view mode = is_old
                                    ? "asymmetric"
                                    : c["coordinate_transformation_mode"].choice(
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const std::string_view rounding =
      is_old ? "floor" : c["nearest_mode"].choice({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const Blend blend = {kind == "cubic" ? 2 : 1, c["cubic_coeff_a"].real(-0.75), c["exclude_outside"].flag()};
  const bool is_antialiased = c["antialias"].flag();
  const double outside = c["extrapolation_value"].real(0);
  const bool crops = mode == "tf_crop_and_resize";

  std::vector<Stretch> stretches = read_stretches(c, x, scales, sizes);
  for (int64_t i = 0; i < std::ssize(stretches) && crops; ++i) {
    stretches[i].first = c.select(c.cast(c.at(1, 1), DType::kF32), 0, i);
    stretches[i].last = c.select(c.cast(c.at(1, 1), DType::kF32), 0, std::ssize(stretches) + i);
  }
  std::erase_if(stretches, [&](const Stretch& s) { return !crops && s.in == s.out && (s.known == 1 || s.known == 0); });
  if (kind != "nearest" && !is_float(dtype))
    refuse("integers can only be resized by nearest neighbour; cast them to float");
  const bool is_stretched = sizes != nullptr ? aspect_policy(c) == "stretch" : scales->is_constant;
  if (kind.ends_with("linear") && !is_antialiased && is_stretched && !stretches.empty() &&
      is_plain_bilinear(x, stretches, mode)) {
    Shape shape = x->shape;
    for (const Stretch& s : stretches) shape[s.axis] = s.out;
    return channels_first(c, c.make(graph::Resize{shape[2], shape[3], mode == "align_corners"}, {channels_last(c, x)}));
  }
  Value is_inside = c.scalar(1, DType::kBool);
  for (const Stretch& s : stretches) {
    const Value source = source_positions(c, s, mode);
    const ResizedAxis axis = {s.axis, s.in, s.out, 0, false};
    if (kind == "nearest") {
      x = axis.take(c, x, nearest_position(c, source, s, rounding));
    } else if (is_antialiased) {
      const Value squeeze = c.clamp(s.scale, 0, 1);
      const Size reach = c.size(c.cast(c.unary(Fn::kCeil, c.div(c.scalar(blend.radius), squeeze)), DType::kI64));
      x = blended_widely(c, x, axis, c.cast(source, dtype), blend, c.cast(squeeze, dtype), reach);
    } else {
      x = blended(c, x, axis, c.cast(source, dtype), blend);
    }
    const Value fits = c.binary(Fn::kEqual, source, clamp_index(c, source, s.in));
    is_inside = c.binary(Fn::kAnd, is_inside, c.along_axis(fits, s.axis, x->rank()));
  }
  return crops ? c.where(is_inside, x, like(c, x, outside)) : x;
}

Value resize(Call& c) {
  if (c["scales"].given()) {
    const std::vector<double> scales = c["scales"].reals();
    return resized(c, c.constant(graph::Tensor::from_floats(DType::kF32, {std::ssize(scales)}, scales)), nullptr);
  }
  if (c.opset() < 11) return resized(c, c.at(1), nullptr);
  c.ignore_input(1);  // Only cropping reads the region.
  const auto unless_empty = [&](size_t input) {
    return c.has(input) && c.at(input)->shape != Shape{0} ? c.at(input) : nullptr;
  };
  return resized(c, unless_empty(2), unless_empty(3));
}

constexpr Row kResizeRows[] = {{"Resize Upsample", resize}};

}  // namespace

Family resize_family() { return {"Resizing", kResizeRows}; }

}  // namespace xg::importers::onnx
