// The operators that hold graphs. The result has no control flow: a graph is inlined, once or several times.

#include "importers/pt2/translator.h"

namespace xg::importers::pt2 {
namespace {

const ExportedGraph& graph_of(const Arg& argument) {
  XG_REQUIRE(argument.datum().kind == Datum::Kind::kGraph, "it lacks a graph");
  return *argument.datum().graph;
}

}  // namespace

std::vector<Datum> Translator::higher_order(Call& call, std::string_view name) {
  if (name == "wrap_with_set_grad_enabled") return inline_graph(call, 1);
  if (name == "wrap_with_autocast") {
    if (call.at(2).flag() && call.at(0).text() == "cpu") call.graph().note("autocast regions are computed in float32");
    return inline_graph(call, 4);
  }
  if (name == "cond") return both_branches(call);
  if (name == "map_impl") return map_over_rows(call);
  if (name.starts_with("auto_functionalized")) {
    refuse(call.self().text(), " is a custom operator; write it with PyTorch's own operators");
  }
  refuse("this control flow is not supported; use torch.cond, or a Python loop of fixed length");
}

// The graph is the argument at `position`, and its operands follow it.
std::vector<Datum> Translator::inline_graph(Call& call, size_t position) {
  std::vector<Datum> operands;
  for (size_t i = position + 1; i < call.argument_count(); ++i) operands.push_back(call.at(i).datum());
  return run(graph_of(call.at(position)), std::move(operands));
}

std::vector<Datum> Translator::both_branches(Call& call) {
  const std::vector<Datum>& operands = call.at(3).datum().items;
  if (call.self().is_literal()) return run(graph_of(call.at(call.self().flag() ? 1 : 2)), operands);

  const Value predicate = call.reshape(call.self().as(DType::kBool), {});
  const Value outer = context_.active;
  const auto branch = [&](size_t position, Value taken) {
    context_.active = outer != nullptr ? call.binary(Fn::kAnd, outer, taken) : taken;
    Values before;
    for (const Datum& operand : operands) before.push_back(operand.meta != nullptr ? operand.alias.read() : nullptr);
    std::vector<Datum> results = run(graph_of(call.at(position)), operands);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (before[i] != nullptr && before[i] != operands[i].alias.read()) refuse("a branch changes an operand in place");
    }
    XG_REQUIRE(results.size() == call.result_count(), "a branch has the wrong number of results");
    return results;
  };
  const std::vector<Datum> if_true = branch(1, predicate);
  const std::vector<Datum> if_false = branch(2, call.unary(Fn::kNot, predicate));
  call.restore_origin();

  std::vector<Datum> results;
  for (size_t i = 0; i < if_true.size(); ++i) {
    const Value chosen =
        call.where(predicate, Arg(call, "true_fn", if_true[i]).tensor(), Arg(call, "false_fn", if_false[i]).tensor());
    results.push_back(call.checked_result(i, chosen));
  }
  return results;
}

std::vector<Datum> Translator::map_over_rows(Call& call) {
  const std::vector<Arg> mapped = call.at(1).items();
  XG_REQUIRE(!mapped.empty() && mapped.front().alias().rank() > 0, "it has nothing to map over");
  const int64_t count = mapped.front().alias().shape().front().value();
  if (count > kMaxUnrolledSteps) refuse("it would be unrolled ", count, " times");
  const ExportedGraph& body = graph_of(call.self());
  std::vector<Values> rows(call.result_count());
  for (int64_t row = 0; row < count; ++row) {
    std::vector<Datum> operands;
    for (const Arg& tensor : mapped) {
      const TensorMeta& meta = body.meta(body.inputs.at(operands.size()).text);
      const Alias alias = context_.aliases.new_tensor(call.select(tensor.tensor(), 0, row), &meta);
      operands.push_back({.kind = Datum::Kind::kTensor, .alias = alias, .meta = &meta});
    }
    for (const Arg& shared : call.at(2).items()) operands.push_back(shared.datum());
    const std::vector<Datum> outputs = run(body, std::move(operands));
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i].push_back(call.unsqueeze(Arg(call, "f", outputs.at(i)).tensor(), 0));
  }
  call.restore_origin();
  std::vector<Datum> results;
  for (size_t i = 0; i < rows.size(); ++i) results.push_back(call.checked_result(i, call.concat(rows[i], 0)));
  return results;
}

}  // namespace xg::importers::pt2
