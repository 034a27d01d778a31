#include "graph/compose/movement.h"

#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/selection.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/slicing.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Values promoted_parts(Call& c) {
  const DType dtype = c.result_dtype();
  Values parts;
  for (const Arg& part : c["tensors"].items()) parts.push_back(part.as(dtype));
  XG_REQUIRE(!parts.empty(), "it has nothing to join");
  return parts;
}

Value cat_along(Call& c, Values parts, int axis) {
  // A tensor of shape [0] may be joined to one of any rank.
  std::erase_if(parts, [&](Value part) { return part->shape == Shape{0} || part->shape.at(axis) == Size(0); });
  return parts.empty() ? c.full(c.result_shape(), 0, c.result_dtype()) : c.concat(std::move(parts), axis);
}

int result_axis(Call& c) { return c["dim"].axis(static_cast<int>(c.result_meta().sizes.size()), 0); }

// vstack and its kin first give each part at least `rank` axes, where a vector comes to lie along `vector_axis`.
Value stack_as(Call& c, int rank, int vector_axis, int axis) {
  Values parts = promoted_parts(c);
  for (Value& part : parts) {
    if (part->rank() >= rank) continue;
    part = part->rank() == 2 ? c.unsqueeze(part, 2) : c.along_axis(c.with_rank(part, 1), vector_axis, rank);
  }
  return cat_along(c, std::move(parts), axis);
}

Value repeat(Call& c) {
  Value x = c.self().tensor();
  Shape counts = c.at(1).sizes();
  if (std::ssize(counts) < x->rank()) counts.insert(counts.begin(), x->rank() - counts.size(), 1);
  x = c.with_rank(x, static_cast<int>(counts.size()));
  for (int axis = x->rank() - 1; axis >= 0; --axis) x = repeated(c, x, axis, counts[axis], false);
  return x;
}

Value repeat_interleave(Call& c) {
  const auto sources = [&](Value counts) {
    return c["output_size"].given() ? repeat_sources(c, counts, c["output_size"].size()) : repeat_sources(c, counts);
  };
  c.ignore({"output_size"});
  if (!c["self"].given()) return c.cast(sources(c["repeats"].tensor()), c.result_dtype());
  Value x = c.self().tensor();
  if (!c["dim"].given() || x->rank() == 0) x = merge_axes(c, x, 0, x->rank());
  const int axis = c["dim"].axis(x->rank(), 0);
  if (!c["repeats"].is_tensor()) return repeated(c, x, axis, c["repeats"].size(), true);
  const Value counts = c.broadcast(c["repeats"].tensor(), {x->shape[axis]});
  return c.take(x, axis, sources(counts));
}

Value flip(Call& c) {
  Value x = c.self().tensor();
  for (const int axis : c["dims"].axes(x->rank())) x = c.flip(x, axis);
  return x;
}

Value rot90(Call& c) {
  Value x = c.self().tensor();
  const Axes axes = c["dims"].given() ? c["dims"].axes(x->rank()) : Axes{0, 1};
  for (int64_t turn = c["k"].integer(1) & 3; turn > 0; --turn) x = c.transpose(c.flip(x, axes.at(1)), axes[0], axes[1]);
  return x;
}

template <int kDirection>
Value half_turn(Call& c) {
  Value x = c.self().tensor();
  for (const int axis : c["dim"].given() ? c["dim"].axes(x->rank()) : axis_range(0, x->rank())) {
    x = rolled(c, x, axis, floor_divide(x->shape[axis], 2) * kDirection);
  }
  return x;
}

Value roll(Call& c) {
  const Value original = c.self().tensor();
  const Shape shifts = c["shifts"].sizes();
  const std::vector<int64_t> axes = c["dims"].integers();
  Value x = axes.empty() || original->rank() == 0 ? merge_axes(c, original, 0, original->rank()) : original;
  for (size_t i = 0; i < shifts.size(); ++i) {
    x = rolled(c, x, axes.empty() ? 0 : wrap_axis(axes.at(i), x->rank()), shifts[i]);
  }
  return c.reshape(x, original->shape);
}

// The amounts come in pairs, from the last axis backwards.
template <Edge edge>
Value pad_with(Call& c) {
  Value x = c.self().tensor();
  const Shape amounts = c.at(1).sizes();
  XG_REQUIRE(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * x->rank(), "its amounts do not fit the tensor");
  Shape before(x->rank(), 0);
  Shape after(x->rank(), 0);
  for (size_t pair = 0; pair < amounts.size() / 2; ++pair) {
    before[x->rank() - 1 - pair] = amounts[2 * pair];
    after[x->rank() - 1 - pair] = amounts[2 * pair + 1];
  }
  const Value fill = c["value"].as(x->dtype, 0);
  if (edge == Edge::kConstant) return pad_or_cut(c, x, before, after, fill);
  for (int axis = x->rank() - 1; axis >= 0; --axis) {
    if (before[axis] != Size(0) || after[axis] != Size(0))
      x = padded_by_edge(c, x, axis, before[axis], after[axis], edge);
  }
  return x;
}

Value pad(Call& c) {
  const std::string_view mode = c["mode"].text("constant");
  if (mode == "constant") return pad_with<Edge::kConstant>(c);
  if (mode == "reflect") return pad_with<Edge::kReflect>(c);
  if (mode == "replicate") return pad_with<Edge::kReplicate>(c);
  if (mode == "circular") return pad_with<Edge::kCircular>(c);
  refuse("the padding mode \"", mode, "\" is not supported");
}

// Views the tensor as `split`, permutes that, and gives it the result's shape.
Value rearranged(Call& c, const Shape& split, const Axes& order) {
  return c.reshape(c.permute(c.reshape(c.self().tensor(), split), order), c.result_shape());
}

// The leading axes of [..., C, H, W], merged.
Size image_count(const Shape& shape) { return element_count(part_of(shape, 0, static_cast<int>(shape.size()) - 3)); }

Value pixel_shuffle(Call& c) {
  const Shape& in = c.self().alias().shape();
  const Size images = image_count(in);
  const Size factor = c["upscale_factor"].size();
  return rearranged(c, {images, c.result_shape().at(in.size() - 3), factor, factor, in[in.size() - 2], in.back()},
                    {0, 1, 4, 2, 5, 3});
}

Value pixel_unshuffle(Call& c) {
  const Shape out = c.result_shape();
  const Size images = image_count(out);
  const Size factor = c["downscale_factor"].size();
  const Size channels = c.self().alias().shape().at(out.size() - 3);
  return rearranged(c, {images, channels, out[out.size() - 2], factor, out.back(), factor}, {0, 1, 3, 5, 2, 4});
}

Value channel_shuffle(Call& c) {
  const Shape& shape = c.self().alias().shape();
  const Size groups = c["groups"].size();
  const Shape split = spliced(shape, 1, 2, {groups, floor_divide(shape.at(1), groups)});
  Axes order = graph::identity_order(static_cast<int>(split.size()));
  std::swap(order[1], order[2]);
  return rearranged(c, split, order);
}

template <bool upper>
Value triangle(Call& c) {
  const Value x = c.self().tensor();
  const Shape matrix = part_of(x->shape, x->rank() - 2, x->rank());
  const Value edge = c.add(c.iota(matrix[0], 0, 2), c["diagonal"].as(DType::kI64, 0));
  const Value column = c.iota(matrix[1], 1, 2);
  return c.where(upper ? c.binary(Fn::kLessEqual, edge, column) : c.binary(Fn::kLessEqual, column, edge), x,
                 like(c, x, 0));
}

Value diag_embed(Call& c) {
  const Value x = c.self().tensor();
  const Alias result = c.fresh(c.full(c.result_shape(), 0, x->dtype));
  diagonal_view(c, result, -2, -1).write(result.rank() == 2 ? merge_axes(c, x, 0, x->rank()) : x);
  return result.read();
}

Value block_diagonal(Call& c) {
  const Size width = c.result_shape().at(1);
  Values parts = promoted_parts(c);
  Size left = 0;
  for (Value& part : parts) {
    const Value block = c.with_rank(part, 2);
    part = pad_axis(c, block, 1, left, width - left - block->shape[1]);
    left = left + block->shape[1];
  }
  return c.concat(parts, 0);
}

Value cartesian_product(Call& c) {
  Values parts = promoted_parts(c);
  Shape grid;
  for (const Value part : parts) grid.push_back(element_count(part->shape));
  const int rank = static_cast<int>(grid.size());
  for (int axis = 0; axis < rank; ++axis) parts[axis] = c.broadcast(c.along_axis(parts[axis], axis, rank), grid);
  return c.reshape(stack(c, parts, rank), c.result_shape());
}

Value diff(Call& c) {
  const DType dtype = c.result_dtype();
  const int axis = c["dim"].axis(c.self().alias().rank(), -1);
  const int64_t order = c["n"].integer(1);
  Values parts;
  for (const Arg& part : {c["prepend"], c.self(), c["append"]}) {
    if (part.given()) parts.push_back(part.as(dtype));
  }
  Value x = order == 0 ? c.self().tensor() : c.concat(parts, axis);
  for (int64_t i = 0; i < order && x->shape[axis] != Size(0); ++i) {
    const Size length = x->shape[axis] - 1;
    x = c.binary(dtype == DType::kBool ? Fn::kXor : Fn::kSubtract, c.slice(x, axis, 1, length),
                 c.slice(x, axis, 0, length));
  }
  return x;
}

constexpr Row kMovementRows[] = {
    {"cat concat concatenate", [](Call& c) { return cat_along(c, promoted_parts(c), result_axis(c)); }},
    {"stack", [](Call& c) { return stack(c, promoted_parts(c), result_axis(c)); }},
    {"hstack", [](Call& c) { return stack_as(c, 1, 0, c.result_meta().sizes.size() > 1 ? 1 : 0); }},
    {"vstack row_stack", [](Call& c) { return stack_as(c, 2, 1, 0); }},
    {"column_stack", [](Call& c) { return stack_as(c, 2, 0, 1); }},
    {"dstack", [](Call& c) { return stack_as(c, 3, 1, 2); }},
    {"repeat tile", repeat},
    {"repeat_interleave", repeat_interleave},
    {"flip", flip},
    {"flipud", [](Call& c) { return c.flip(c.self().tensor(), 0); }},
    {"fliplr", [](Call& c) { return c.flip(c.self().tensor(), 1); }},
    {"rot90", rot90},
    {"roll", roll},
    {"fft_fftshift", half_turn<1>},
    {"fft_ifftshift", half_turn<-1>},
    {"pad", pad},
    {"constant_pad_nd", pad_with<Edge::kConstant>},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", pad_with<Edge::kReflect>},
    {"replication_pad1d replication_pad2d replication_pad3d", pad_with<Edge::kReplicate>},
    {"_pad_circular", pad_with<Edge::kCircular>},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_unshuffle},
    {"channel_shuffle native_channel_shuffle", channel_shuffle},
    {"triu", triangle<true>},
    {"tril", triangle<false>},
    {"diag_embed diagflat", diag_embed},
    {"diag",
     [](Call& c) { return c.self().alias().rank() == 1 ? diag_embed(c) : diagonal_view(c, c.self().alias()).read(); }},
    {"block_diag", block_diagonal},
    {"cartesian_prod", cartesian_product},
    {"diff", diff},
};

}  // namespace

Family movement_family() { return {"Joining, padding and rearranging", kMovementRows}; }

}  // namespace xg::importers::pt2
