#include "importers/pt2/ops/advanced_index.h"

#include <algorithm>

#include "graph/compose/movement.h"
#include "graph/compose/selection.h"

namespace xg::importers::pt2 {

AdvancedIndex AdvancedIndex::plan(Call& c, const Shape& shape, const Values& given) {
  // A mask stands for the coordinates of its true elements.
  Values indices;
  for (const Value index : given) {
    if (!is_mask(index)) {
      indices.push_back(index);
      continue;
    }
    if (index->rank() == 0) refuse("a bool index needs an axis");
    for (int axis = 0; axis < index->rank(); ++axis)
      c.graph().unify(index->shape[axis], shape.at(indices.size() + axis), "the sizes of a mask and its tensor");
    std::ranges::copy(coordinates_of(c, true_places(c, index), index->shape), std::back_inserter(indices));
  }
  Axes indexed;
  Axes kept;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    (axis < std::ssize(indices) && indices[axis] != nullptr ? indexed : kept).push_back(axis);
  }
  XG_REQUIRE(!indexed.empty() && indices.size() <= shape.size(), "its indices do not fit the tensor");

  const auto is_given = [](Value index) { return index != nullptr; };
  const Value sole = std::ranges::count_if(given, is_given) == 1 ? *std::ranges::find_if(given, is_given) : nullptr;
  Value linear = is_mask(sole) ? true_places(c, sole) : nullptr;
  for (const int axis : is_mask(sole) ? Axes() : indexed) {
    const Value index = wrap_index(c, c.cast(c.as_index(indices[axis]), DType::kI64), shape[axis]);
    // Gather and Scatter check a sole index themselves, but could not tell one that spills into the next row.
    if (indexed.size() > 1) c.check(is_within(c, index, shape[axis]), cat("an index is outside axis ", axis));
    linear = linear == nullptr ? index : c.add(c.mul(linear, c.size_value(shape[axis])), index);
  }

  // As in NumPy, the index's axes go first unless the indexed axes were adjacent already.
  const int count = static_cast<int>(indexed.size());
  const int first = indexed.back() - indexed.front() + 1 == count ? indexed.front() : 0;
  kept.insert(kept.begin() + first, indexed.begin(), indexed.end());
  return {kept, first, count, linear};
}

Value AdvancedIndex::rearrange(const Builder& b, Value x) const {
  return merge_axes(b, b.permute(x, order), axis, axis + count);
}

Value AdvancedIndex::restore(const Builder& b, Value rearranged, const Shape& shape) const {
  return b.permute(b.reshape(rearranged, graph::permuted(shape, order)), graph::inverse_order(order));
}

Values index_list(const Arg& indices) {
  Values list;
  for (const Arg& index : indices.items()) list.push_back(index.optional_tensor());
  return list;
}

bool is_mask(Value index) { return index != nullptr && (index->dtype == DType::kBool || index->dtype == DType::kU8); }

Alias part_under(Alias data, int axis, Value index) {
  XG_REQUIRE(data.rank() == index->rank(), "its index has another rank than its tensor");
  for (int other = 0; other < index->rank(); ++other) {
    if (other != axis && index->shape[other] != data.shape()[other])
      data = data.view(graph::Slice{other, 0, index->shape[other]});
  }
  return data;
}

}  // namespace xg::importers::pt2
