#include "importers/pt2/alias.h"

#include "base/error.h"

namespace xg::importers::pt2 {
namespace {

using graph::Builder;
using graph::Size;
using graph::Value;

Value put_slice(const Builder& b, Value whole, const graph::Slice& slice, Value part, bool is_state) {
  const Size& size = whole->shape[slice.axis];
  if (slice.length == size && slice.step == 1) return part;
  // A scatter leaves the rest where it is, which suits a state, and a tensor that a loop fills piece by piece.
  // Elsewhere a
  // concatenation is the simpler copy.
  const bool is_one_of_many =
      (whole->is<graph::Concat>() || whole->is<graph::Scatter>()) && slice.length.example() < size.example() / 8;
  if (is_state || is_one_of_many || slice.step != 1) {
    const Value offsets = b.mul(b.iota(slice.length, slice.axis, whole->rank()), b.integer(slice.step));
    return b.make(graph::Scatter{slice.axis}, {whole, b.add(offsets, b.size_value(slice.start)), part});
  }
  const Size end = slice.start + slice.length;
  graph::Values parts = {b.slice(whole, slice.axis, 0, slice.start), part, b.slice(whole, slice.axis, end, size - end)};
  std::erase_if(parts, [&](Value piece) { return piece != part && piece->shape[slice.axis] == Size(0); });
  return b.concat(parts, slice.axis);
}

// The value of a view's base, after `part` is written through the view.
Value put_back(const Builder& b, const AliasCell& view, Value part) {
  const Value whole = view.base->value;
  if (const auto* permute = std::get_if<graph::Permute>(&view.op)) {
    return b.permute(part, graph::inverse_order(permute->order));
  }
  if (const auto* slice = std::get_if<graph::Slice>(&view.op))
    return put_slice(b, whole, *slice, part, view.root->is_state);
  if (const auto* gather = std::get_if<graph::Gather>(&view.op)) {
    return b.make(graph::Scatter{gather->axis}, {whole, view.index, part});
  }
  if (!std::holds_alternative<graph::Reshape>(view.op) && part->shape != whole->shape) {
    refuse("it writes through an expanded or unfolded view, whose elements may share memory; clone() the view first");
  }
  return b.reshape(part, whole->shape);
}

}  // namespace

Alias AliasPool::new_tensor(Value value, const TensorMeta* layout, bool is_state) {
  AliasCell& cell =
      cells_.emplace_back(AliasCell{.pool = this, .value = value, .layout = layout, .is_state = is_state});
  cell.root = &cell;
  return Alias(&cell);
}

Value Alias::read() const {
  std::vector<AliasCell*> stale;
  for (AliasCell* cell = cell_; cell->version != cell->root->version; cell = cell->base) stale.push_back(cell);
  for (; !stale.empty(); stale.pop_back()) {
    AliasCell& cell = *stale.back();
    cell.value = cell.pool->builder_.make(cell.op, {cell.base->value, cell.index});
    cell.version = cell.root->version;
  }
  return cell_->value;
}

void Alias::write(Value value) const {
  const Builder& b = cell_->pool->builder_;
  if (cell_->root->is_frozen) refuse("it writes to memory that view_as_real or conj shares; clone() the tensor first");
  const Value old = read();
  value = b.reshape(b.broadcast(b.cast(value, old->dtype), old->shape), old->shape);
  std::vector<Value> values = {value};
  for (const AliasCell* cell = cell_; cell->base != nullptr; cell = cell->base) {
    values.push_back(put_back(b, *cell, values.back()));
  }
  const uint64_t version = cell_->root->version + 1;
  AliasCell* cell = cell_;
  for (const Value written : values) {
    cell->value = written;
    cell->version = version;
    cell = cell->base;
  }
}

Alias Alias::view(graph::Op op, Value index) const {
  AliasPool& pool = *cell_->pool;
  const Value value = pool.builder_.make(op, {read(), index});
  return Alias(
      &pool.cells_.emplace_back(AliasCell{&pool, value, cell_->root, cell_, std::move(op), index, cell_->version}));
}

const graph::Shape& Alias::shape() const { return cell_->value->shape; }
void Alias::freeze() const { cell_->root->is_frozen = true; }
Alias Alias::root() const { return Alias(cell_->root); }
const TensorMeta* Alias::layout() const { return cell_->root->layout; }
bool Alias::memory_was_written() const { return cell_->root->version != 0; }

}  // namespace xg::importers::pt2
