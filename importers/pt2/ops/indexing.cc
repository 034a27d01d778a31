#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "importers/pt2/ops/advanced_index.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Value indexed_by(Call& c, Value x, const Values& indices) {
  const AdvancedIndex plan = AdvancedIndex::plan(c, x->shape, indices);
  return c.take(plan.rearrange(c, x), plan.axis, plan.index);
}

// The indices only need to be valid where the mask is true.
Value masked_index(Call& c) {
  const Value x = c.self().tensor();
  Values indices = index_list(c["indices"]);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Size& size = x->shape.at(axis);
    if (indices[axis] != nullptr) indices[axis] = clamp_index(c, wrap_index(c, indices[axis], size), size);
  }
  return c.where(c["mask"].tensor(), indexed_by(c, x, indices), c["fill"].as(x->dtype));
}

Value index_select(Call& c) {
  const Value x = c.self().tensor_of_any_rank();
  return c.take(x, c["dim"].axis(x->rank()), c.as_index(c.with_rank(c["index"].tensor(), 1)));
}

Value gather(Call& c) {
  c.ignore({"sparse_grad"});
  const Value x = c.self().tensor_of_any_rank();
  const Value index = c["index"].tensor_of_any_rank();
  const int axis = c["dim"].axis(x->rank());
  if (element_count(index->shape) == Size(0)) return c.full(index->shape, 0, x->dtype);
  return c.gather(part_under(c.fresh(x), axis, index).read(), axis, c.as_index(index));
}

Value take_along_dim(Call& c) {
  Value x = c.self().tensor();
  Value index = c.as_index(c["indices"].tensor());
  if (!c["dim"].given() || x->rank() == 0) {
    x = merge_axes(c, x, 0, x->rank());
    index = merge_axes(c, index, 0, index->rank());
  }
  const int axis = c["dim"].axis(x->rank(), 0);
  return c.reshape(c.gather(x, axis, wrap_index(c, index, x->shape[axis])), c.result_shape());
}

Value take(Call& c) {
  const Value x = c.self().tensor();
  return indexed_by(c, merge_axes(c, x, 0, x->rank()), {c["index"].tensor()});
}

Value embedding(Call& c) {
  c.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});
  return c.take(c["weight"].tensor(), 0, c.as_index(c["indices"].tensor()));
}

Value embedding_bag(Call& c) {
  enum Mode : uint8_t { kSum, kMean, kMax };
  c.ignore({"scale_grad_by_freq", "sparse"});
  const Value table = c["weight"].tensor();
  const Value indices = c.as_index(c["indices"].tensor());
  const Value offsets = c.as_index(c["offsets"].tensor());
  XG_REQUIRE(table->rank() == 2 && indices->rank() == 1 && offsets->rank() == 1, "its tensors have the wrong ranks");
  const int64_t mode = c["mode"].integer(kSum);
  const Size count = indices->shape[0];
  const Size bags = offsets->shape[0] - (c["include_last_offset"].flag() ? 1 : 0);

  // An index belongs to the last bag that starts at or before it. One bag more takes those that count for nothing.
  const Value starts = c.make(graph::Scatter{0, graph::ScatterMode::kAdd},
                              {c.full({count + 1}, 0, DType::kI64), offsets, c.full(offsets->shape, 1, DType::kI64)});
  const Value by_offsets = plus(c, c.slice(c.make(graph::Scan{ReduceOp::kSum, 0}, {starts}), 0, 0, count), -1);
  // Indices past a closing offset still join the last bag in PyTorch, except in the sums of its fast kernel.
  Value bag = c.binary(Fn::kMinimum, by_offsets, c.size_value(maximum(bags - 1, 0)));
  // The public operator counts a negative padding index from the end. To the private ones it means none.
  const int64_t padding = c["padding_idx"].integer(-1);
  const bool has_padding = padding >= 0 || (c["padding_idx"].given() && c.target().starts_with("aten.embedding_bag"));
  if (has_padding) {
    const Value row = c.size_value(padding < 0 ? table->shape[0] + padding : padding, indices->dtype);
    bag = c.where(c.binary(Fn::kEqual, indices, row), c.size_value(bags), bag);
  }
  const Value summed_into = !has_padding && table->dtype == DType::kF32 ? by_offsets : bag;
  const auto collect = [&](Value rows, Value into, graph::ScatterMode how, double initial) {
    const Value empty = c.full({bags + 1, rows->shape[1]}, initial, rows->dtype);
    return c.slice(c.make(graph::Scatter{0, how}, {empty, c.as_index(c.unsqueeze(into, 1)), rows}), 0, 0, bags);
  };

  Value rows = c.take(table, 0, indices);
  if (const Value weights = c["per_sample_weights"].optional_tensor()) rows = c.mul(rows, c.unsqueeze(weights, 1));
  const Value sums = collect(rows, summed_into, graph::ScatterMode::kAdd, 0);
  if (mode == kSum) return sums;
  const Value sizes = collect(c.full({count, 1}, 1, rows->dtype), bag, graph::ScatterMode::kAdd, 0);
  if (mode == kMean) return c.div(sums, c.clamp(sizes, 1, kInfinity));
  return c.where(c.cast(sizes, DType::kBool), collect(rows, bag, graph::ScatterMode::kMaximum, -kInfinity),
                 like(c, rows, 0));
}

constexpr Row kIndexingRows[] = {
    {"index _unsafe_index", [](Call& c) { return indexed_by(c, c.self().tensor(), index_list(c["indices"])); }},
    {"_unsafe_masked_index", masked_index},
    {"index_select", index_select},
    {"gather", gather},
    {"take_along_dim", take_along_dim},
    {"take", take},
    {"embedding", embedding},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag},
};

}  // namespace

Family indexing_family() { return {"Indexing and embeddings", kIndexingRows}; }

}  // namespace xg::importers::pt2
