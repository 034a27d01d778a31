// If all that is read of a value is one range of an axis, only that range is computed. A classifier that reads one
// token thus skips most of its last layer, and so does a decoder that gives the last position's logits.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "base/error.h"
#include "graph/axis_flow.h"
#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

using Ranges = std::unordered_map<Value, Slice>;

// The range of `operand` that `user` reads, or nothing if that is all of it.
std::optional<Slice> range_read(Value user, Value operand, const Ranges& ranges) {
  const auto found = ranges.find(user);
  if (found == ranges.end()) return user->is<Slice>() ? std::optional(*user->as<Slice>()) : std::nullopt;
  const Axes axes = operand_axes(*user, found->second.axis).value_or(Axes());
  std::optional<Slice> range;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (user->input(i) != operand) continue;
    if (axes[i] == kWholeOperand || (range && range->axis != axes[i])) return std::nullopt;
    range = found->second;
    range->axis = axes[i];
  }
  return range;
}

bool is_static_activation(Value value) { return !value->is_constant && static_parameters(value).has_value(); }

Ranges find_ranges(const Users& users) {
  Ranges ranges;
  for (auto position = users.order().rbegin(); position != users.order().rend(); ++position) {
    const Value node = *position;
    if (node->is_constant || users.is_result(node) || users.of(node).empty()) continue;
    const std::optional<Slice> range = range_read(users.of(node).front(), node, ranges);
    // Static parameters mark a pattern that a slice must not come into the middle of.
    if (!range || static_parameters(node) || std::ranges::any_of(node->inputs, is_static_activation)) continue;
    const auto agrees = [&](Value user) { return range_read(user, node, ranges) == range; };
    if (range->step == 1 && range->length != 0 && std::ranges::all_of(users.of(node), agrees) &&
        operand_axes(*node, range->axis)) {
      ranges.emplace(node, *range);
    }
  }
  return ranges;
}

// Rows that are quantized one by one are sliced first, so that the product that reads them can still absorb that.
Value slice_of(const Builder& b, Value whole, const Slice& range) {
  const Value choice = dynamic_choice(whole);
  const bool is_by_rows =
      choice != nullptr && range.axis < whole->rank() - 1 && dynamic_round_trip(b, choice->input(0), 1) == whole;
  return is_by_rows ? dynamic_round_trip(b, b.make(range, choice->inputs), 1) : b.make(range, {whole});
}

}  // namespace

size_t skip_unread_rows(Graph& graph) {
  const Ranges ranges = find_ranges(Users(graph));
  if (ranges.empty()) return 0;
  // Whole nodes are rebuilt too, beside their parts, but nothing is left to read them.
  std::unordered_map<Value, Value> parts;
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    const Value original = r.original();
    const auto found = ranges.find(original);
    if (found == ranges.end()) {
      const auto part = original->is<Slice>() ? parts.find(original->input(0)) : parts.end();
      return part != parts.end() ? part->second : nullptr;
    }
    Slice range = found->second;
    const Op op = op_for_part(*original, range.axis, range.length);
    const Axes axes = operand_axes(*original, range.axis).value_or(Axes());
    Values operands;
    for (size_t i = 0; i < axes.size(); ++i) {
      const Value whole = r.rewritten(original->input(i));
      const auto part = parts.find(original->input(i));
      range.axis = axes[i];
      operands.push_back(axes[i] == kWholeOperand ? whole
                         : part != parts.end()    ? part->second
                                                  : slice_of(r, whole, range));
    }
    parts[original] = r.make(op, operands);
    return node;
  });
  return ranges.size();
}

void keep_last_logits(Graph& graph) {
  const Builder b(graph);
  const auto is_logits = [](const Port& port) { return port.value->rank() == 3 && is_float(port.value->dtype); };
  const auto logits = std::ranges::find_if(graph.outputs, is_logits);
  if (logits == graph.outputs.end()) {
    refuse("no output is a float tensor [batch, tokens, vocabulary], so there are no logits to keep the last of");
  }
  graph.set_origin(logits->value->origin);
  logits->value = b.slice(logits->value, 1, logits->value->shape[1] - 1, 1);
}

}  // namespace xg::passes
