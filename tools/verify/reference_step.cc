#include "tools/verify/reference_step.h"

#include <algorithm>
#include <unordered_set>

#include "graph/queries.h"
#include "graph/reference/interpreter.h"
#include "graph/reference/streaming.h"
#include "tools/verify/tolerance.h"

namespace xg::tools {
namespace {

using namespace graph;

// In slabs, since the reference's doubles would take many times a large weight's size.
Tensor constant_value(Value constant) {
  if (constant->is<Constant>() || constant->is<Broadcast>()) return evaluate_constant(constant);
  std::vector<std::byte> bytes;
  bytes.reserve(example_bytes(constant));
  for_each_slab(constant,
                [&](const Tensor& slab) { bytes.insert(bytes.end(), slab.bytes().begin(), slab.bytes().end()); });
  return Tensor::from_bytes(constant->dtype, static_sizes(constant->shape), std::move(bytes));
}

}  // namespace

ReferenceStep::ReferenceStep(Value result, const KnownValues& known, const Bindings& bindings)
    : result_(result), bindings_(bindings) {
  std::unordered_set<Value> seen = {result};
  for (Values pending = {result}; !pending.empty();) {
    const Value node = pending.back();
    pending.pop_back();
    if (const auto found = known.find(node); found != known.end()) {
      operands_[node] = found->second;
    } else if (node->is_constant) {
      operands_[node] = constant_value(node);
    } else {
      nodes_.push_back(node);
      std::ranges::copy_if(node->inputs, std::back_inserter(pending),
                           [&](Value input) { return seen.insert(input).second; });
    }
  }
  std::ranges::sort(nodes_, {}, &Node::id);
}

Tensor ReferenceStep::compute_nudged(int trial) const {
  KnownValues values = operands_;
  for (const Value node : nodes_) {
    std::vector<Tensor> operands;
    for (const Value input : node->inputs) {
      const bool is_parameter = node->is<Quantize>() && !operands.empty();
      const bool moves = trial != 0 && input->dtype == DType::kF32 && !input->is_constant && !is_parameter;
      const double share = moves ? nudge_for(node) : 0;
      operands.push_back(share == 0 ? values.at(input) : nudged(values.at(input), share, trial, input->id));
    }
    values[node] = graph::compute(*node, operands, bindings_);
  }
  return values.at(result_);
}

std::optional<std::string> ReferenceStep::difference(const Tensor& got) const {
  return find_difference(got, result_->is<Quantize>(), [&](int trial) { return compute_nudged(trial); });
}

}  // namespace xg::tools
