#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// The tensors that stand for an argument.
Values passed_as(Call& c, const Arg& argument) {
  if (argument.datum().kind == Datum::Kind::kText) {
    const Bytes bytes = std::as_bytes(std::span(argument.text()));
    return {c.constant(graph::Tensor::from_bytes(DType::kU8, {std::ssize(bytes)}, {bytes.begin(), bytes.end()}))};
  }
  const std::vector<Arg> items = argument.items();
  const bool are_numbers = std::ranges::all_of(items, [](const Arg& item) { return item.datum().is_number(); });
  const DType number = items.empty() || !are_numbers ? DType::kI64 : promoted_dtype(items);
  Values values;
  for (const Arg& item : items) {
    values.push_back(are_numbers ? item.as(is_float(number) ? DType::kF64 : number)
                                 : c.cast(item.tensor(), item.logical_dtype()));
  }
  if (!are_numbers || argument.datum().kind != Datum::Kind::kList) return values;
  return {values.empty() ? c.iota(0) : stack(c, values, 0)};
}

}  // namespace

Data custom_operator(Call& call, const std::string& name) {
  if (call.involves_complex()) refuse("a custom operator cannot take or give a complex tensor");
  graph::Custom op = {name};
  Values operands;
  for (size_t i = 0; i < call.argument_count(); ++i) {
    std::ranges::copy(passed_as(call, call.at(i)), std::back_inserter(operands));
    op.arguments.resize(operands.size(), std::string(call.at(i).name()));
  }
  if (call.result_count() == 0) refuse("a custom operator must return tensors, and write to no argument");
  std::vector<Shape> shapes;
  for (size_t i = 0; i < call.result_count(); ++i) {
    if (!call.gives_tensor(i)) refuse("a custom operator must return tensors, and write to no argument");
    op.dtypes.push_back(call.result_meta(i).dtype());
    op.ranks.push_back(static_cast<int>(call.result_meta(i).sizes.size()));
    Shape& shape = shapes.emplace_back();
    for (int axis = 0; axis < op.ranks[i]; ++axis) shape.push_back(call.known_result_size(axis, i).value_or(-1));
  }
  call.graph().note(cat(name, " is whatever the application provides, and is taken to write to no argument"));
  Data results;
  for (const Value result : custom_results(call, op, operands, shapes))
    results.push_back(call.checked_result(results.size(), call.cast(result, compute_dtype(result->dtype))));
  return results;
}

}  // namespace xg::importers::pt2
