#include "test/support/graph_test.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/reference/interpreter.h"
#include "lowering/calibration/graph_runner.h"
#include "passes/passes.h"
#include "schema/program/program_generated.h"
#include "schema/xnn/payload.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::testing {
namespace {

using namespace graph;
using Results = std::vector<std::vector<Tensor>>;  // By call, then by output.

Results interpret(const Graph& graph, const std::vector<lowering::Call>& calls) {
  Interpreter interpreter(graph);
  Results results;
  for (const lowering::Call& call : calls) results.push_back(interpreter.run(call));
  return results;
}

::testing::AssertionResult all_close(const Results& got, const Results& want, const CheckOptions& options) {
  for (size_t call = 0; call < want.size(); ++call) {
    for (size_t output = 0; output < want[call].size(); ++output) {
      ::testing::AssertionResult result = is_close(got[call].at(output), want[call][output], options);
      if (!result) return result << ", in output " << output << " of call " << call;
    }
  }
  return ::testing::AssertionSuccess();
}

std::string list_steps(const runtime::Model& model) {
  std::vector<std::string> steps;
  for (const fb::Step* step : *model.method().steps()) {
    const fb::Delegate* delegate = step->work_as_Delegate();
    if (delegate == nullptr) {
      steps.emplace_back(fb::EnumNameWork(step->work_type()));
      continue;
    }
    const Bytes bytes = model.data().subspan(delegate->payload()->offset(), delegate->payload()->size());
    std::vector<std::string> names;
    for (const xnn::XNode* node : *or_throw(xnn::parse_payload(bytes)).graph->xnodes()) {
      names.emplace_back(xnn::EnumNameXNodeUnion(node->xnode_union_type()));
    }
    steps.push_back(join(names, "+"));
  }
  return join(steps, " ");
}

std::vector<passes::Pass> all_passes() {
  std::vector<passes::Pass> list(passes::simplifying_passes().begin(), passes::simplifying_passes().end());
  list.insert(list.end(), passes::finishing_passes().begin(), passes::finishing_passes().end());
  return list;
}

}  // namespace

::testing::AssertionResult is_close(const Tensor& got, const Tensor& want, const CheckOptions& options) {
  if (got.dtype != want.dtype || got.sizes != want.sizes) {
    return ::testing::AssertionFailure() << cat(name_of(got.dtype), got.sizes, " is not ", name_of(want.dtype),
                                                want.sizes);
  }
  const std::vector<double> actual = got.floats();
  const std::vector<double> expected = want.floats();
  double largest = 0;
  for (const double value : expected) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double allowed = (is_float(want.dtype) ? options.tolerance * largest : 0) + options.step;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= allowed) continue;
    if (std::isnan(actual[i]) && std::isnan(expected[i])) continue;
    return ::testing::AssertionFailure() << cat("element ", i, " of ", want.sizes, " is ", actual[i], ", not ",
                                                expected[i]);
  }
  return ::testing::AssertionSuccess();
}

Size GraphTester::dim(const std::string& name, int64_t min, int64_t max, int64_t example) {
  return symbols_.emplace_back(Size::symbol(name, min, max, example));
}

int64_t GraphTester::pick(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(engine_() % static_cast<uint64_t>(highest - lowest + 1));
}

Tensor GraphTester::draw(const Dims& sizes, double low, double high, DType dtype) {
  std::vector<double> values(element_count(to_shape(sizes)).value());
  for (double& value : values) {
    value = is_float(dtype) ? low + (high - low) * std::ldexp(static_cast<double>(engine_()), -32)
                            : static_cast<double>(pick(std::lround(low), std::lround(high)));
  }
  return Tensor::from_floats(dtype, sizes, values);
}

Value GraphTester::random(const Shape& shape, double low, double high, DType dtype) {
  ranges_.emplace_back(low, high);
  return input(cat("input", ranges_.size() - 1), dtype, shape);
}

Value GraphTester::weights(const Dims& sizes, double low, double high, DType dtype) {
  return make(Constant{draw(sizes, low, high, dtype), sizes.size() > 1});
}

Value GraphTester::numbers(const Dims& sizes, const std::vector<double>& values, DType dtype) const {
  return constant(Tensor::from_floats(dtype, sizes, values));
}

Value GraphTester::state(const std::string& name, const Dims& sizes, double fill, DType dtype) const {
  return make(State{name, {evaluate_constant(full(to_shape(sizes), fill, dtype))}});
}

std::vector<lowering::Call> GraphTester::draw_calls() {
  std::vector<lowering::Call> calls;
  for (const auto choose : {&Size::example, &Size::lowest, &Size::highest, &Size::example}) {
    Bindings bindings;
    for (const Size& symbol : symbols_) bindings[symbol.text()] = (symbol.*choose)();
    lowering::Call& call = calls.emplace_back();
    for (size_t i = 0; i < ranges_.size(); ++i) {
      const Value value = graph().inputs[i].value;
      call.push_back(draw(evaluate(value->shape, bindings), ranges_[i].first, ranges_[i].second, value->dtype));
    }
    if (symbols_.empty() && calls.size() == (graph().updates.empty() ? 1U : 3U)) break;
  }
  return calls;
}

Result<std::vector<Tensor>> GraphTester::run(const lowering::Call& call) const {
  return catching([&] {
    lowering::set_inputs(*session_, call);
    or_throw(session_->run());
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < graph().outputs.size(); ++i) {
      const runtime::TensorView view = or_throw(session_->output(i));
      const auto* bytes = view.as<const std::byte>();
      outputs.push_back(Tensor::from_bytes(view.dtype, {view.shape().begin(), view.shape().end()},
                                           {bytes, bytes + view.elements() * size_of(view.dtype)}));
    }
    return outputs;
  });
}

void GraphTester::check(const Values& outputs, const CheckOptions& options) {
  for (const Value value : outputs) output(cat("output", graph().outputs.size()), value);
  SCOPED_TRACE(cat("seed ", seed_, ", graph:\n", to_text(graph())));
  const std::vector<lowering::Call> calls = draw_calls();
  Results expected = interpret(graph(), calls);
  for (const passes::Pass& pass : all_passes()) {
    const size_t notes = graph().notes.size();
    if (pass.run(graph()) == 0) continue;
    const Results after = interpret(graph(), calls);
    // A pass that changes results must say so, and may change them by no more than quantization does.
    const bool relaxed = graph().notes.size() > notes;
    const CheckOptions allowed = {relaxed ? 0.03 : options.tolerance, options.step};
    ASSERT_TRUE(all_close(after, expected, allowed)) << "after " << pass.name << ":\n" << to_text(graph());
    if (relaxed) expected = after;
  }
  const lowering::OpenedGraph opened = lowering::write_and_open(graph(), options.fully_delegated);
  steps_ = list_steps(*opened.model);
  session_ = or_throw(runtime::Session::create(opened.model, {.threads = seed_ % 16 == 1 ? 2U : 1U}));
  Results results;
  for (const lowering::Call& call : calls) results.push_back(or_throw(run(call)));
  EXPECT_TRUE(all_close(results, expected, options)) << "on the runtime, as " << steps_ << ":\n" << to_text(graph());
}

std::string GraphTester::refusal(const Values& outputs, bool fully_delegated) {
  const lowering::Roots before(graph());
  for (const Value value : outputs) output(cat("output", graph().outputs.size()), value);
  const auto result = catching([&] {
    for (const passes::Pass& pass : all_passes()) pass.run(graph());
    return lowering::write_and_open(graph(), fully_delegated);
  });
  before.restore(graph());
  return result.status().message();
}

size_t GraphTester::count(std::string_view name) const {
  return std::ranges::count_if(graph().live_nodes(), [&](Value node) { return node->op_name() == name; });
}

}  // namespace xg::testing
