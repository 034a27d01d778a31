// Sequences and optional values exist only while lowering, so their lengths must be known then.

#include "base/limits.h"
#include "graph/compose/movement.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

Datum sequence_of(Data items) {
  if (std::ssize(items) > kMaxUnrolledSteps) refuse("a sequence may hold up to ", kMaxUnrolledSteps, " tensors");
  return {.kind = Datum::Kind::kSequence, .items = std::move(items)};
}

const Data& items_of(Call& c) {
  XG_REQUIRE(c.datum(0).kind == Datum::Kind::kSequence, "its input is not a sequence");
  return c.datum(0).items;
}

// A negative one counts from the end. It must be below `limit`.
int64_t position_in(Call& c, size_t input, int64_t length, int64_t limit) {
  if (!c.has(input)) return limit - 1;
  const std::optional<Dims> known = c.fixed(c.scalar_at(input));
  if (!known) refuse("a position in a sequence must be known while lowering");
  const int64_t position = (*known)[0] < 0 ? (*known)[0] + length : (*known)[0];
  XG_REQUIRE(position >= 0 && position < limit, "position ", (*known)[0], " is not in a sequence of ", length);
  return position;
}

Datum construct(Call& c) {
  c.ignore({"dtype"});
  Data items;
  for (size_t input = 0; input < c.input_count(); ++input) items.push_back(typed(c.at(input), c.datum(input).type));
  return sequence_of(items);
}

Datum item_at(Call& c) {
  const Data& items = items_of(c);
  c.at(1);
  return items[position_in(c, 1, std::ssize(items), std::ssize(items))];
}

Datum inserted(Call& c) {
  Data items = items_of(c);
  items.insert(items.begin() + position_in(c, 2, std::ssize(items), std::ssize(items) + 1),
               typed(c.at(1), c.datum(1).type));
  return sequence_of(items);
}

Datum erased(Call& c) {
  Data items = items_of(c);
  XG_REQUIRE(!items.empty(), "its sequence is empty");
  items.erase(items.begin() + position_in(c, 1, std::ssize(items), std::ssize(items)));
  return sequence_of(items);
}

Datum split_to_sequence(Call& c) {
  const Value x = c.at(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const bool keeps = c["keepdims"].flag(true) || c.has(1);
  Shape lengths = c.has(1) ? c.sizes(c.at(1)) : Shape{1};
  if (!c.has(1) || c.at(1)->rank() == 0) {
    // The count must be fixed, so it is taken to be what it is in the example.
    const Size count = ceil_divide(x->shape[axis], maximum(lengths[0], 1));
    if (count.is_from_data() || count.example() > kMaxUnrolledSteps)
      refuse("the length of a sequence must be known while lowering");
    c.graph().unify(count, count.example(), "the lengths of a sequence");
    lengths = even_lengths(x->shape[axis], lengths[0], std::max<int64_t>(count.example(), 0));
  }
  Data items;
  for (const Value piece : split_into(c, x, axis, lengths))
    items.push_back(c.like_inputs(keeps ? piece : c.squeeze(piece, {axis})));
  return sequence_of(items);
}

Datum concat_from_sequence(Call& c) {
  Values parts;
  for (const Datum& item : items_of(c)) parts.push_back(item.value);
  XG_REQUIRE(!parts.empty(), "its sequence is empty");
  const bool is_stacked = c["new_axis"].flag();
  const int axis = wrap_axis(c["axis"].integer(), parts[0]->rank() + (is_stacked ? 1 : 0));
  return typed(is_stacked ? stack(c, parts, axis) : c.concat(parts, axis), items_of(c)[0].type);
}

Datum optional_of(Call& c) {
  c.ignore({"type"});
  return c.has(0) ? c.datum(0) : Datum();
}

Value has_element(Call& c) {
  c.ignore_input(0);
  return c.scalar(c.has(0) ? 1 : 0, DType::kBool);
}

constexpr Row kSequenceRows[] = {
    {"SequenceConstruct SequenceEmpty", construct},
    {"SequenceAt", item_at},
    {"SequenceInsert", inserted},
    {"SequenceErase", erased},
    {"SequenceLength", [](Call& c) { return c.integer(std::ssize(items_of(c))); }},
    {"SplitToSequence", split_to_sequence},
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional", optional_of},
    {"OptionalHasElement", has_element},
    {"OptionalGetElement", [](Call& c) { return c.datum(0); }},
};

}  // namespace

Family sequence_family() { return {"Sequences of a fixed length, and optional values", kSequenceRows}; }

}  // namespace xg::importers::onnx
