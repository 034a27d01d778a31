// The operators that hold graphs.

#include "graph/compose/control.h"
#include "importers/pt2/translator.h"

namespace xg::importers::pt2 {
namespace {

// Up to here a loop of static length is written out, which lets XNNPACK take all of it, and int8 calibrate it.
constexpr int64_t kMostUnrolled = 256;

const ExportedGraph& graph_of(const Arg& argument) {
  XG_REQUIRE(argument.datum().kind == Datum::Kind::kGraph, "it lacks a graph");
  return *argument.datum().graph;
}

Value value_of(const Arg& operand) {
  if (!operand.datum().is_number()) return operand.tensor();
  return operand.as(operand.datum().kind == Datum::Kind::kFloat ? DType::kF64 : operand.logical_dtype());
}

Values values_of(const Arg& list) {
  Values values;
  for (const Arg& item : list.items()) values.push_back(value_of(item));
  return values;
}

std::vector<Datum> checked_results(Call& call, const Values& values) {
  XG_REQUIRE(values.size() == call.result_count(), "its body has the wrong number of results");
  std::vector<Datum> results;
  for (const Value value : values) {
    const size_t i = results.size();
    results.push_back(call.gives_tensor(i) ? call.checked_result(i, value) : number_datum(call, value));
  }
  return results;
}

bool was_written(const Datum& datum) {
  return (datum.kind == Datum::Kind::kTensor && datum.alias.memory_was_written()) ||
         std::ranges::any_of(datum.items, was_written);
}

}  // namespace

Datum detached(Context& context, Datum datum) {
  if (datum.kind == Datum::Kind::kTensor) datum.alias = context.aliases.new_tensor(datum.alias.read(), datum.meta);
  for (Datum& item : datum.items) item = detached(context, item);
  return datum;
}

std::vector<Datum> Translator::higher_order(Call& call, std::string_view name) {
  if (name == "wrap_with_set_grad_enabled") return inline_graph(call, 1);
  if (name == "wrap_with_autocast") {
    if (call.at(2).flag() && call.at(0).text() == "cpu") call.graph().note("autocast regions are computed in float32");
    return inline_graph(call, 4);
  }
  if (name == "cond") return taken_branch(call);
  if (name == "while_loop") return while_loop(call);
  if (name == "map_impl") return over_rows(call, {}, values_of(call.at(1)), call.at(2).datum().items);
  if (name == "scan") return over_rows(call, values_of(call.at(1)), values_of(call.at(2)), call.at(3).datum().items);
  if (name == "associative_scan") return associative_scan(call);
  if (name.starts_with("auto_functionalized")) {
    refuse(call.self().text(), " is a custom operator that writes to its arguments; have it return new tensors");
  }
  refuse("this control flow is not supported; use torch.cond, while_loop, scan or map");
}

// The graph is the argument at `position`, and its operands follow it.
std::vector<Datum> Translator::inline_graph(Call& call, size_t position) {
  std::vector<Datum> operands;
  for (size_t i = position + 1; i < call.argument_count(); ++i) operands.push_back(call.at(i).datum());
  return run(graph_of(call.at(position)), std::move(operands));
}

// The body takes the values, and then what is shared. That has been read outside already.
Values Translator::run_body(Call& call, const ExportedGraph& body, const Values& values,
                            const std::vector<Datum>& shared) {
  const Symbols::FromData outside = context_.symbols.from_data();
  std::vector<Datum> operands;
  for (const Value value : values) {
    const Argument& input = body.inputs.at(operands.size());
    if (input.kind != Argument::Kind::kTensor) {
      operands.push_back(number_datum(call, value));
      continue;
    }
    const TensorMeta& meta = body.meta(input.text);
    operands.push_back(
        {.kind = Datum::Kind::kTensor, .alias = context_.aliases.new_tensor(value, &meta), .meta = &meta});
  }
  for (const Datum& operand : shared) operands.push_back(detached(context_, operand));
  for (size_t i = 0; i < std::min(operands.size(), body.inputs.size()); ++i) {
    if (operands[i].kind != Datum::Kind::kTensor) continue;
    const std::vector<SavedSize>& sizes = body.meta(body.inputs[i].text).sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      context_.symbols.define(sizes[axis], operands[i].alias.shape().at(axis));
  }
  const Datum results = {.kind = Datum::Kind::kList, .items = run(body, operands)};
  context_.symbols.from_data() = outside;
  call.restore_origin();
  if (std::ranges::any_of(operands, was_written)) refuse("its body changes an operand in place");
  return values_of(Arg(call, "results", results));
}

std::vector<Datum> Translator::taken_branch(Call& call) {
  const Datum operands = detached(context_, call.at(3).datum());
  const auto side = [&](size_t position) {
    return [&, position] { return run_body(call, graph_of(call.at(position)), {}, operands.items); };
  };
  return checked_results(call, branch(call, call.self().as(DType::kBool), side(1), side(2)));
}

std::vector<Datum> Translator::while_loop(Call& call) {
  const Values initial = values_of(call.at(2));
  const Datum shared = detached(context_, call.at(3).datum());
  const auto goes_on = [&](const Values& carried) {
    return run_body(call, graph_of(call.at(0)), carried, shared.items).at(0);
  };
  const auto iterate = [&](Value, const Values& carried) {
    const Values next = run_body(call, graph_of(call.at(1)), carried, shared.items);
    return Iteration{next, {}, goes_on(next)};
  };
  return checked_results(call, loop(call, nullptr, goes_on(initial), initial, iterate));
}

// The body takes the carried values, a row of each mapped tensor, and the shared operands. It returns the next carried
// values, and then a row of each other result.
std::vector<Datum> Translator::over_rows(Call& call, const Values& initial, const Values& mapped,
                                         const std::vector<Datum>& shared) {
  XG_REQUIRE(!mapped.empty() && mapped.front()->rank() > 0, "it has nothing to map over");
  const Datum operands = detached(context_, {.kind = Datum::Kind::kList, .items = shared});
  const auto iterate = [&](Value index, Values values) {
    for (const Value tensor : mapped) values.push_back(row_at(call, tensor, 0, index));
    const Values outputs = run_body(call, graph_of(call.self()), values, operands.items);
    XG_REQUIRE(outputs.size() >= initial.size(), "its body has too few results");
    const auto first_row = outputs.begin() + std::ssize(initial);
    return Iteration{{outputs.begin(), first_row}, {first_row, outputs.end()}};
  };
  return checked_results(call, scan(call, mapped.front()->shape[0], initial, iterate, kMostUnrolled));
}

// One row after another, which for an associative function is the same.
std::vector<Datum> Translator::associative_scan(Call& call) {
  const Values tensors = values_of(call.at(1));
  XG_REQUIRE(!tensors.empty() && tensors.front()->rank() > 0, "it has nothing to scan");
  const Datum shared = detached(context_, call.at(2).datum());
  Values first;
  for (const Value tensor : tensors) first.push_back(call.select(tensor, 0, 0));
  const auto combine = [&](Value index, Values values) {
    for (const Value tensor : tensors) values.push_back(row_at(call, tensor, 0, call.add(index, call.integer(1))));
    const Values next = run_body(call, graph_of(call.self()), values, shared.items);
    return Iteration{next, next};
  };
  const Values scanned = scan(call, tensors.front()->shape[0] - 1, first, combine);
  Values results;
  for (size_t i = 0; i < first.size(); ++i)
    results.push_back(call.concat({call.unsqueeze(first[i], 0), scanned.at(first.size() + i)}, 0));
  return checked_results(call, results);
}

}  // namespace xg::importers::pt2
