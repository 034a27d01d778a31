#include "graph/compose/movement.h"

#include <algorithm>

#include "graph/compose/shapes.h"
#include "importers/onnx/ops/axes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

// With the zeros and the -1 of a shape that comes with the call worked out.
Shape measured_shape(Call& c, Value x, Value shape, bool copies_zeros) {
  const Size rank = shape->shape[0];
  Shape own = x->shape;
  own.resize(rank.value(), 0);
  if (copies_zeros) shape = c.where(equals_number(c, shape, 0), vector_of(c, own), shape);
  const Value is_free = equals_number(c, shape, -1);
  const Value others = c.reduce(ReduceOp::kProduct, c.where(is_free, c.integer(1), shape), {0});
  return c.sizes(c.where(is_free, c.div(c.size_value(element_count(x->shape)), others), shape));
}

Value reshape(Call& c) {
  const Value x = c.stored(0);
  const Value wanted = c.at(1, 1);
  const bool copies_zeros = !c["allowzero"].flag();
  XG_REQUIRE(wanted->shape[0].value() <= 64, "its shape has too many axes");
  const std::optional<Shape> known = c.context().symbolic.known(wanted);
  if (!known) return c.reshape(x, measured_shape(c, x, wanted, copies_zeros));
  Shape shape = *known;
  for (size_t axis = 0; axis < shape.size() && copies_zeros; ++axis) {
    if (shape[axis] != 0) continue;
    XG_REQUIRE(axis < x->shape.size(), "it copies the size of axis ", axis, " from shape ", text(x->shape));
    shape[axis] = x->shape[axis];
  }
  if (const auto free = std::ranges::find(shape, Size(-1)); free != shape.end()) {
    // Sizes that both shapes have cancel first, so that the rest is found even where one of them is 0.
    Shape from = x->shape;
    Size divisor = 1;
    for (const Size& size : shape) {
      if (&size == &*free) continue;
      const auto same = size.is_static() ? from.end() : std::ranges::find(from, size);
      if (same != from.end()) {
        from.erase(same);
      } else {
        divisor = divisor * size;
      }
    }
    const std::optional<Size> exact = exact_quotient(element_count(from), divisor);
    *free = exact ? *exact : floor_divide(element_count(from), maximum(divisor, 1));
  }
  return c.reshape(x, shape);
}

Value flatten(Call& c) {
  const Value x = c.stored(0);
  const int axis = c["axis"].integer(1) == x->rank() ? x->rank() : c["axis"].axis(x->rank(), 1);
  return c.reshape(x, {element_count(part_of(x->shape, 0, axis)), element_count(part_of(x->shape, axis, x->rank()))});
}

Value squeeze(Call& c) {
  const Value x = c.stored(0);
  const Value axes = c.listed("axes", 1);
  if (axes != nullptr && axes->shape[0] != 0) return c.reshape(x, without_axes(c, x->shape, axes));
  // The rank must be fixed, so a size that may be 1 is taken to be what it is in the example.
  Shape shape;
  for (const Size& size : x->shape) {
    const bool stays = size.is_from_data() || size.example() != 1;
    c.graph().require(stays ? 1 - equals(size, 1) : equals(size, 1),
                      cat("a Squeeze without axes needs ", size.text(), stays ? " not to be 1" : " to be 1"));
    if (stays) shape.push_back(size);
  }
  return c.reshape(x, shape);
}

Value unsqueeze(Call& c) {
  const Value axes = c.listed("axes", 1);
  XG_REQUIRE(axes != nullptr, "it has no axes");
  return c.reshape(c.stored(0), with_unit_axes(c, c.stored(0)->shape, axes));
}

Value transpose(Call& c) {
  const Value x = c.stored(0);
  Axes reversed = graph::identity_order(x->rank());
  std::ranges::reverse(reversed);
  return c.permute(x, c["perm"].given() ? wrap_axes(c["perm"].integers(), x->rank()) : reversed);
}

Value expand(Call& c) {
  Shape shape = c.sizes(c.at(1, 1));
  const Value x = c.with_rank(c.stored(0), std::max(c.stored(0)->rank(), static_cast<int>(shape.size())));
  shape.insert(shape.begin(), x->shape.size() - shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& own = x->shape[axis];
    if (own == 1) continue;
    c.graph().require(maximum(equals(shape[axis], own), equals(shape[axis], 1)),
                      cat("a size of ", own.text(), " must expand to ", shape[axis].text()));
    if (!shape[axis].is_static() || shape[axis] == 1) shape[axis] = own;
  }
  return c.broadcast(x, shape);
}

Value tile(Call& c) {
  Value x = c.stored(0);
  const Shape counts = c.sizes(c.at(1, 1));
  XG_REQUIRE(std::ssize(counts) == x->rank(), "it needs a count for each axis");
  for (int axis = 0; axis < x->rank(); ++axis) x = repeated(c, x, axis, counts[axis], false);
  return x;
}

Value concat(Call& c) {
  Values parts = {c.stored(0)};
  while (parts.size() < c.input_count()) parts.push_back(c.stored(parts.size()));
  const int axis = wrap_axis(c["axis"].integer(), parts[0]->rank());
  return c.concat(parts, axis);
}

Value pad(Call& c) {
  Value x = c.at(0);
  const Value amounts = c.listed("pads", 1);
  XG_REQUIRE(amounts != nullptr, "it has no pads");
  const Size count = floor_divide(amounts->shape[0], 2);
  const Value axes = c.listed("axes", 3);
  XG_REQUIRE(amounts->shape[0] == (axes != nullptr ? axes->shape[0] : Size(x->rank())) * 2,
             "it needs two pads for each axis");
  const auto half = [&](const Size& start) {
    return for_each_axis(c, c.slice(amounts, 0, start, count), axes, c.full({x->rank()}, 0, DType::kI64));
  };
  const Value fronts = half(0);
  const Value backs = half(count);
  const bool has_fill = c.has(2) && element_count(c.at(2)->shape) != 0;
  const Value fill = has_fill ? c.scalar_at(2) : like(c, x, c["value"].real(0));
  const std::string_view mode = c["mode"].choice({"constant", "reflect", "edge", "wrap"});
  const auto added = [&](Value signed_amounts) { return c.binary(Fn::kMaximum, signed_amounts, 0.0); };
  const Shape before = c.sizes(added(fronts));
  const Shape after = c.sizes(added(backs));
  // A cut may reach into constant padding. What is reflected or wrapped around is cut first.
  if (mode == "constant") x = c.make(graph::Pad{before, after}, {x, fill});
  const Value cuts = added(c.unary(Fn::kNegate, fronts));
  const Shape starts = c.sizes(cuts);
  const Shape kept = c.sizes(c.sub(c.sub(vector_of(c, x->shape), cuts), added(c.unary(Fn::kNegate, backs))));
  const Edge edge = mode == "reflect" ? Edge::kReflect : mode == "edge" ? Edge::kReplicate : Edge::kCircular;
  for (int axis = 0; axis < x->rank(); ++axis) {
    x = c.slice(x, axis, starts[axis], kept[axis]);
    if (mode != "constant" && (before[axis] != 0 || after[axis] != 0))
      x = padded_by_edge(c, x, axis, before[axis], after[axis], edge);
  }
  return x;
}

Value center_crop_pad(Call& c) {
  Value x = c.at(0);
  const Shape sizes = c.sizes(c.at(1, 1));
  const Axes axes = c["axes"].given() ? wrap_axes(c["axes"].integers(), x->rank()) : graph::identity_order(x->rank());
  XG_REQUIRE(axes.size() == sizes.size(), "it needs a size for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = sizes[i] - x->shape[axes[i]];
    const Size before = floor_divide(maximum(growth, 0), 2) - floor_divide(maximum(-growth, 0), 2);
    x = pad_axis(c, x, axes[i], before, growth - before);
  }
  return x;
}

// The order that takes [N, channels and blocks..., H, W] to [N, C, H, block, W, block].
Axes block_order(Call& c) {
  return c["mode"].choice({"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 4, 1, 5, 2} : Axes{0, 1, 4, 2, 5, 3};
}

Value depth_to_space(Call& c) {
  const Shape& from = c.at(0, 4)->shape;
  const Size block = c["blocksize"].count();
  const Shape split = {from[0], floor_divide(from[1], block * block), from[2], block, from[3], block};
  const Value blocks = c.reshape(c.at(0), graph::permuted(split, graph::inverse_order(block_order(c))));
  return c.reshape(c.permute(blocks, block_order(c)), {split[0], split[1], from[2] * block, from[3] * block});
}

Value space_to_depth(Call& c) {
  const Shape& from = c.at(0, 4)->shape;
  const Size block = c["blocksize"].count();
  const Shape split = {from[0], from[1], floor_divide(from[2], block), block, floor_divide(from[3], block), block};
  return merge_axes(c, c.permute(c.reshape(c.at(0), split), graph::inverse_order(block_order(c))), 1, 4);
}

constexpr Row kMovementRows[] = {
    {"Identity", [](Call& c) { return c.datum(0); }},
    {"Reshape", reshape},
    {"Flatten", flatten},
    {"Squeeze", squeeze},
    {"Unsqueeze", unsqueeze},
    {"Transpose", transpose},
    {"Expand", expand},
    {"Tile", tile},
    {"Concat", concat},
    {"Pad", pad},
    {"CenterCropPad", center_crop_pad},
    {"DepthToSpace", depth_to_space},
    {"SpaceToDepth", space_to_depth},
};

}  // namespace

Family movement_family() { return {"Reshaping, joining and padding", kMovementRows}; }

}  // namespace xg::importers::onnx
