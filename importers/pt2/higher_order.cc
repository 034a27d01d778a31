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
  if (name == "map_impl") return unrolled(call, {}, call.at(1).items(), call.at(2).items());
  if (name == "scan") return unrolled(call, call.at(1).items(), call.at(2).items(), call.at(3).items());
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

// The body takes the carried values, a row of each mapped tensor, and the shared operands. It returns the next carried
// values, and then a row of each other result.
std::vector<Datum> Translator::unrolled(Call& call, const std::vector<Arg>& initial, const std::vector<Arg>& mapped,
                                        const std::vector<Arg>& shared) {
  XG_REQUIRE(!mapped.empty() && mapped.front().alias().rank() > 0, "it has nothing to map over");
  const Size length = mapped.front().alias().shape().front();
  if (!length.is_static()) refuse("the loop is unrolled, so its length cannot be dynamic");
  if (length.value() > kMaxUnrolledSteps) refuse("it would be unrolled ", length.value(), " times");
  const ExportedGraph& body = graph_of(call.self());
  Values carried;
  carried.reserve(initial.size());
  for (const Arg& value : initial) carried.push_back(value.tensor());
  std::vector<Values> rows(call.result_count());
  for (int64_t row = 0; row < length.value(); ++row) {
    std::vector<Datum> operands;
    const auto pass = [&](Value value) {
      const TensorMeta& meta = body.meta(body.inputs.at(operands.size()).text);
      operands.push_back(
          {.kind = Datum::Kind::kTensor, .alias = context_.aliases.new_tensor(value, &meta), .meta = &meta});
    };
    for (const Value value : carried) pass(value);
    for (const Arg& tensor : mapped) pass(call.select(tensor.tensor(), 0, row));
    for (const Arg& operand : shared) operands.push_back(operand.datum());
    const std::vector<Datum> outputs = run(body, std::move(operands));
    for (size_t i = 0; i < rows.size(); ++i) {
      const Value value = Arg(call, "f", outputs.at(i)).tensor();
      if (i < carried.size()) {
        carried[i] = value;
      } else {
        rows[i].push_back(call.unsqueeze(value, 0));
      }
    }
  }
  call.restore_origin();
  std::vector<Datum> results;
  results.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    results.push_back(call.checked_result(i, i < carried.size() ? carried[i] : call.concat(rows[i], 0)));
  }
  return results;
}

}  // namespace xg::importers::pt2
