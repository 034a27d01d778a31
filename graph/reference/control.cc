#include "base/error.h"
#include "graph/reference/interpreter.h"
#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

Tensor holding(int64_t count, std::vector<Tensor> results, const Call& call) {
  Dims shapes = {count};
  for (const Tensor& result : results) shapes.insert(shapes.end(), result.sizes.begin(), result.sizes.end());
  Tensor tensor = call.result(shapes);
  tensor.results = std::make_shared<const std::vector<Tensor>>(std::move(results));
  return tensor;
}

bool is_true(const Tensor& condition) { return condition.integers().at(0) != 0; }

struct Rows {
  Dims sizes;
  std::vector<std::byte> bytes;
};

}  // namespace

Tensor run(const Measure& op, const Call& call) {
  const Dims values = call[0].integers();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] >= op.symbols[i].lowest() && values[i] <= op.symbols[i].highest()) continue;
    fail(Code::kInvalidArgument, "a size of ", values[i], " is outside its range");
  }
  return call[0];
}

Tensor run(const Branch& op, const Call& call) {
  const size_t taken = is_true(call[0]) ? 0 : 1;
  return holding(static_cast<int64_t>(taken),
                 run_body(*op.bodies[taken], {call.operands.begin() + 1, call.operands.end()}, call.bindings), call);
}

Tensor run(const Loop& op, const Call& call) {
  const Body& body = *op.bodies[0];
  const auto carried = static_cast<ptrdiff_t>(op.carried);
  std::vector<Tensor> inputs(call.operands.begin() + 1, call.operands.end());
  std::vector<Rows> rows(body.outputs.size() - 1 - op.carried);
  int64_t count = 0;
  for (bool goes_on = is_true(call[1]); goes_on && count < call[0].integers().at(0); ++count) {
    inputs[0] = Tensor::from_integers(DType::kI64, {}, {&count, 1});
    const std::vector<Tensor> outputs = run_body(body, inputs, call.bindings);
    goes_on = is_true(outputs[0]);
    std::copy_n(outputs.begin() + 1, carried, inputs.begin() + 1);
    for (size_t i = 0; i < rows.size(); ++i) {
      const Tensor& row = outputs[1 + op.carried + i];
      if (count > 0 && row.sizes != rows[i].sizes) fail(Code::kInvalidArgument, "the rows of a loop differ in shape");
      rows[i].sizes = row.sizes;
      rows[i].bytes.insert(rows[i].bytes.end(), row.bytes().begin(), row.bytes().end());
    }
  }
  std::vector<Tensor> results(inputs.begin() + 1, inputs.begin() + 1 + carried);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Value row = body.outputs[1 + op.carried + i].value;
    rows[i].sizes.resize(row->rank());
    rows[i].sizes.insert(rows[i].sizes.begin(), count);
    results.push_back(Tensor::from_bytes(row->dtype, rows[i].sizes, std::move(rows[i].bytes)));
  }
  return holding(count, std::move(results), call);
}

Tensor run(const Custom& op, const Call& /*call*/) { refuse("only an application can run the operator ", op.name); }

Tensor run(const ResultOf& op, const Call& call) {
  const Tensor& result = call[0].results->at(op.index);
  // A loop that never ran does not know the shape of its rows.
  return call.elements() == 0 ? Tensor::from_bytes(op.dtype, call.sizes, {}) : result;
}

}  // namespace xg::graph::reference
