#include "graph/compose/control.h"

#include <algorithm>

#include "base/error.h"
#include "graph/bodies.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "graph/queries.h"
#include "graph/symbols.h"

namespace xg::graph::compose {
namespace {

constexpr int64_t kUnknownSize = -1;

// Measures each unknown size.
Values results_of(const Builder& b, Value holder, const std::vector<DType>& dtypes, std::vector<Shape> shapes) {
  Values results;
  int64_t position = 1;
  for (Shape& shape : shapes) {
    for (Size& size : shape) {
      if (size == kUnknownSize) size = b.measure(b.select(holder, 0, position));
      ++position;
    }
    results.push_back(b.make(ResultOf{results.size(), dtypes.at(results.size()), shape}, {holder}));
  }
  return results;
}

void require_alike(Value a, Value b, std::string_view what) {
  if (a->dtype == b->dtype && a->rank() == b->rank()) return;
  refuse(what, " differ in dtype or rank: ", name_of(a->dtype), text(a->shape), " and ", name_of(b->dtype),
         text(b->shape));
}

Value single(const Builder& b, Value x, DType dtype) { return b.reshape(b.cast(x, dtype), {}); }

// Builds a loop's body until it gives its carried values the shapes that it takes. A size that changes gets a symbol.
class LoopBuilder {
 public:
  LoopBuilder(const Builder& b, const Values& carried, const LoopBody& build) : b_(b), carried_(carried) {
    for (const Value value : carried) shapes_.push_back(value->shape);
    while (!attempt(build)) {
    }
  }

  Values finish(Value limit, Value starts) {
    const auto* counted = limit != nullptr ? limit->as<SizeValue>() : nullptr;
    Size trips = counted != nullptr ? maximum(counted->size, 0) : kUnknownSize;
    if (limit != nullptr && limit->is_constant) trips = maximum(b_.measure(limit, INT64_MAX, INT64_MIN), 0);
    const auto is_always = [](Value condition) { return condition == nullptr || uniform_value(condition) == 1; };
    if (!is_always(starts) || !is_always(body_.outputs[0].value)) trips = kUnknownSize;

    Values operands = {limit != nullptr ? single(b_, limit, DType::kI64) : b_.integer(INT64_MAX),
                       starts != nullptr ? single(b_, starts, DType::kBool) : b_.scalar(1, DType::kBool)};
    operands.insert(operands.end(), carried_.begin(), carried_.end());
    operands.insert(operands.end(), captured_.begin(), captured_.end());
    const Value holder = b_.make(Loop{{std::make_shared<const Body>(body_)}, carried_.size()}, operands);
    if (trips == kUnknownSize && body_.outputs.size() > 1 + carried_.size())
      trips = b_.measure(b_.select(holder, 0, 0));

    for (const Value check : body_.checks) {
      for (const Size& symbol : check->is<Measure>() ? check->as<Measure>()->symbols : Shape())
        collect_symbols(symbol, own_);
    }
    std::vector<DType> dtypes;
    for (size_t i = 1; i < body_.outputs.size(); ++i) {
      const Value output = body_.outputs[i].value;
      dtypes.push_back(output->dtype);
      if (i > carried_.size()) shapes_.push_back(joined({trips}, output->shape));
      std::ranges::replace_if(shapes_[i - 1], [&](const Size& size) { return is_own(size); }, kUnknownSize);
    }
    return results_of(b_, holder, dtypes, shapes_);
  }

 private:
  bool is_own(const Size& size) const {
    SymbolSet symbols;
    collect_symbols(size, symbols);
    return std::ranges::any_of(symbols, [&](const auto& symbol) { return own_.contains(symbol.first); });
  }

  bool attempt(const LoopBody& build) {
    OpenBody open(b_.graph());
    open.iteration = open.add_input(DType::kI64, {});
    Values taken;
    for (const Value value : carried_) taken.push_back(open.add_input(value->dtype, shapes_[taken.size()]));
    const Iteration given = build(open.iteration, taken);
    XG_REQUIRE(given.carried.size() == taken.size(), "a loop's body does not give what it carries");
    bool is_stable = true;
    for (size_t i = 0; i < taken.size(); ++i) {
      require_alike(taken[i], given.carried[i], "what a loop takes and gives");
      for (int axis = 0; axis < taken[i]->rank(); ++axis) {
        Size& size = shapes_[i][axis];
        if (size == given.carried[i]->shape[axis] || is_own(size)) continue;
        size = Size::symbol(cat("carried_", b_.graph().next_serial()), 0, INT64_MAX,
                            std::max<int64_t>(size.example(), 2), true);
        collect_symbols(size, own_);
        is_stable = false;
      }
    }
    Values outputs = {given.goes_on != nullptr ? single(b_, given.goes_on, DType::kBool) : b_.scalar(1, DType::kBool)};
    for (const Values* more : {&given.carried, &given.rows}) outputs.insert(outputs.end(), more->begin(), more->end());
    body_ = open.finish(outputs);
    captured_ = open.captured();
    return is_stable;
  }

  const Builder& b_;
  const Values& carried_;
  std::vector<Shape> shapes_;
  SymbolSet own_;  // Those that have no meaning outside.
  Body body_;
  Values captured_;
};

}  // namespace

Values branch(const Builder& b, Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false) {
  Values operands = {single(b, condition, DType::kBool)};
  if (operands[0]->is_constant) return b.measure(operands[0]) != 0 ? if_true() : if_false();
  Body first;
  Body second;
  {
    OpenBody open(b.graph());
    first = open.finish(if_true());
    second = open.finish(if_false());
    first.inputs = second.inputs;
    operands.insert(operands.end(), open.captured().begin(), open.captured().end());
  }
  XG_REQUIRE(first.outputs.size() == second.outputs.size(), "the branches differ in their number of results");
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    const Value one = first.outputs[i].value;
    const Value other = second.outputs[i].value;
    require_alike(one, other, "the results of the branches");
    dtypes.push_back(one->dtype);
    Shape& shape = shapes.emplace_back(one->shape);
    for (int axis = 0; axis < one->rank(); ++axis)
      shape[axis] = shape[axis] == other->shape[axis] ? shape[axis] : kUnknownSize;
  }
  const Branch op = {{std::make_shared<const Body>(std::move(first)), std::make_shared<const Body>(std::move(second))}};
  return results_of(b, b.make(op, operands), dtypes, shapes);
}

Values loop(const Builder& b, Value limit, Value starts, const Values& carried, const LoopBody& body) {
  return LoopBuilder(b, carried, body).finish(limit, starts);
}

Values scan(const Builder& b, const Size& length, const Values& carried, const LoopBody& body, int64_t most_unrolled) {
  if (!length.is_static() || length.value() < 1 || length.value() > most_unrolled)
    return loop(b, b.size_value(length), nullptr, carried, body);
  Values results = carried;
  std::vector<Values> rows;
  for (int64_t index = 0; index < length.value(); ++index) {
    const Iteration iteration = body(b.integer(index), results);
    results = iteration.carried;
    rows.resize(iteration.rows.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(iteration.rows[i]);
  }
  for (const Values& parts : rows) results.push_back(stack(b, parts, 0));
  return results;
}

Value row_at(const Builder& b, Value x, int axis, Value index) {
  return index->is_constant ? b.select(x, axis, b.measure(index)) : b.take(x, axis, index);
}

Values custom_results(const Builder& b, const Custom& op, const Values& operands, std::vector<Shape> shapes) {
  return results_of(b, b.make(op, operands), op.dtypes, std::move(shapes));
}

}  // namespace xg::graph::compose
