#include "importers/pt2/weights.h"

#include <algorithm>

#include "importers/pt2/ops/complex.h"

namespace xg::importers::pt2 {
namespace {

using graph::Tensor;

// From a tensor's first element to its last. The strides of a weight are never negative.
Bytes extent(const Tensor& tensor) {
  if (tensor.elements() == 0) return {};
  int64_t last = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) last += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  return {tensor.data, static_cast<size_t>(last + 1) * size_of(tensor.dtype)};
}

bool overlap(Bytes a, Bytes b) { return a.data() < b.data() + b.size() && b.data() < a.data() + a.size(); }

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.data == b.data && a.dtype == b.dtype && a.sizes == b.sizes && a.strides == b.strides;
}

}  // namespace

Datum Weights::load(const Role& role, const TensorMeta& meta) {
  const std::string& name = role.target;
  const Weight& weight = archive_.weight(name);
  if (weight.is_pickled) {
    return {.kind = Datum::Kind::kSubclass, .subclass = std::make_shared<SavedObject>(archive_.read_pickled(name))};
  }
  const Tensor tensor = archive_.read_raw(name);
  graph::Dims expected = meta.example_sizes();
  if (meta.is_complex) expected.push_back(2);
  XG_REQUIRE(tensor.dtype == meta.dtype() && tensor.sizes == expected, "the weight ", name,
             " is not what the graph expects");
  std::vector<Loaded>& siblings = by_entry_[weight.entry];
  auto loaded = std::ranges::find_if(siblings, [&](const Loaded& other) { return is_same_view(other.tensor, tensor); });
  if (loaded == siblings.end()) {
    const Builder b(context_.graph);
    context_.graph.set_origin({.node = name});
    const bool is_state = state_.names.contains(name);
    const graph::Constant constant{tensor, role.is_parameter && tensor.rank() > 1};
    const Value leaf = is_state ? make_state(name, tensor) : b.make(constant);
    const Alias alias = context_.aliases.new_tensor(b.cast(leaf, compute_dtype(leaf->dtype)), &meta, is_state);
    loaded = siblings.insert(siblings.end(), {name, tensor, leaf, alias});
  }
  if (meta.is_complex) return complex_view(loaded->alias, meta);
  return {.kind = Datum::Kind::kTensor, .alias = loaded->alias, .meta = &meta};
}

Value Weights::make_state(const std::string& name, const Tensor& initial) const {
  const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
  if (!is_half(initial.dtype) || !std::ranges::all_of(extent(initial), is_zero)) {
    return context_.graph.add(graph::State{name, {initial}, state_.are_shared});
  }
  // Kept as float32, an empty cache needs no cast on either side, and so can be updated in place. It is
  // narrowed again once its attention has been recognised.
  Tensor zeros = Tensor::from_bytes(DType::kF32, {}, std::vector<std::byte>(sizeof(float)));
  zeros.sizes = initial.sizes;
  zeros.strides.assign(initial.sizes.size(), 0);
  return context_.graph.add(graph::State{name, {zeros}, state_.are_shared, initial.dtype});
}

std::set<std::string> Weights::written() const {
  std::set<std::string> names;
  for (const auto& [entry, siblings] : by_entry_) {
    for (const Loaded& weight : siblings) {
      if (!weight.alias.memory_was_written()) continue;
      names.insert(weight.name);
      for (const Loaded& other : siblings) {
        if (&other == &weight || !overlap(extent(weight.tensor), extent(other.tensor))) continue;
        refuse("the model writes to ", weight.name, ", which shares memory with ", other.name, "; clone() one of them");
      }
    }
  }
  return names;
}

void Weights::add_state_updates() const {
  const Builder b(context_.graph);
  for (const auto& [entry, siblings] : by_entry_) {
    for (const Loaded& weight : siblings) {
      if (!weight.leaf->is<graph::State>()) continue;
      context_.graph.set_origin({.node = weight.name});
      context_.graph.updates.push_back({weight.leaf, b.cast(weight.alias.read(), weight.leaf->dtype)});
    }
  }
}

}  // namespace xg::importers::pt2
