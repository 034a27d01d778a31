#include "passes/quantizer/balance.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "graph/reference/interpreter.h"
#include "graph/rewriter.h"
#include "passes/quantizer/weights.h"

namespace xg::passes {
namespace {

using namespace graph;
using Numbers = std::vector<double>;

bool keeps_channels(Value node) {
  if (!node->is<Reshape>() && !node->is<Slice>()) return false;
  if (const auto* slice = node->as<Slice>()) return slice->axis != node->rank() - 1;
  return node->rank() > 0 && node->input(0)->rank() > 0 && node->shape.back() == node->input(0)->shape.back();
}

// The norm with constant weights whose rows are those of `value`, or null.
Value norm_behind(Value value) {
  while (keeps_channels(value)) value = value->input(0);
  const auto* op = value->as<Normalize>();
  const bool suits = op != nullptr && op->axis == value->rank() - 1 && value->inputs.size() > 1 &&
                     std::all_of(value->inputs.begin() + 1, value->inputs.end(), std::mem_fn(&Node::is_constant));
  return suits ? value : nullptr;
}

// The same views of another value.
Value viewed_like(const Builder& b, Value view, Value source) {
  return keeps_channels(view) ? b.make(view->op, {viewed_like(b, view->input(0), source)}) : source;
}

// Whether a linear makes only queries or keys.
bool feeds_only_scores(const Users& users, Value linear) {
  bool found = false;
  std::unordered_set<Value> seen;
  for (Values pending = {linear}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Value user : users.of(value)) {
      if (user->is<Linear>() || user->is<Conv>() || (user->is<Attention>() && user->input(2) == value)) return false;
      found = found || user->is<Attention>();
      if (!user->is<Attention>() && seen.insert(user).second) pending.push_back(user);
    }
  }
  return found;
}

// Whether nothing but these linears reads the value.
bool is_read_only_by(const Users& users, Value value, const std::unordered_map<Value, Value>& linears) {
  return !users.is_result(value) && std::ranges::all_of(users.of(value), [&](Value user) {
    if (keeps_channels(user)) return is_read_only_by(users, user, linears);
    return linears.contains(user) && user->input(0) == value;
  });
}

struct Reader {
  Value weight;
  double importance;  // Of a squared error in its result.
};

// Mean squares in units of their mean, and kept away from 0.
Numbers relative(Numbers squares) {
  constexpr double kLeast = 1e-4;
  const double mean = std::reduce(squares.begin(), squares.end()) / static_cast<double>(squares.size());
  for (double& square : squares) square = mean > 0 && std::isfinite(mean) ? std::max(square / mean, kLeast) : 1;
  return squares;
}

// Leaves each channel as large as its column. A norm's weight and bias tell how large a channel is, with no data.
Numbers factors_for(Value norm, const std::vector<Reader>& readers) {
  const int64_t channels = norm->shape.back().value();
  Numbers activations(channels);
  for (const Value parameter : std::span(norm->inputs).subspan(1)) {
    const Numbers values = evaluate_constant(parameter).floats();
    for (int64_t i = 0; i < channels; ++i) activations[i] += values[i] * values[i];
  }
  Numbers columns(channels);
  for (const Reader& reader : readers) {
    for_each_channel(reader.weight, [&](int64_t /*channel*/, std::span<const float> row) {
      for (int64_t i = 0; i < channels; ++i) columns[i] += reader.importance * row[i] * row[i];
    });
  }
  Numbers factors = relative(activations);
  columns = relative(columns);
  for (int64_t i = 0; i < channels; ++i) factors[i] = std::pow(factors[i] / columns[i], 0.25);
  return factors;
}

struct Balanced {
  std::vector<Reader> readers;
  Value norm = nullptr;
  Value factors = nullptr;
};

}  // namespace

size_t balance_norms(Graph& graph, std::vector<Layer>& layers) {
  const Users users(graph);
  std::unordered_map<Value, Balanced> norms;
  std::unordered_map<Value, Value> norm_of;
  std::unordered_map<Value, Layer*> layer_of;
  for (Layer& layer : layers) {
    layer_of[layer.node] = &layer;
    // A tied weight must keep its single copy. Small groups already give large columns a scale of their own.
    if (layer.weight == nullptr || !layer.node->is<Linear>() || layer.format != WeightFormat::kInt8) continue;
    const Value norm = users.count(layer.weight) == 1 ? norm_behind(layer.node->input(0)) : nullptr;
    if (norm == nullptr) continue;
    norm_of[layer.node] = norm;
    // Softmax and the scale before it damp errors in queries and keys, whose weights are often the largest.
    norms[norm].readers.push_back({layer.weight, feeds_only_scores(users, layer.node) ? 1e-3 : 1});
  }
  // Any other reader, such as a residual sum, would need the factors undone at run time.
  std::erase_if(norms, [&](const auto& norm) { return !is_read_only_by(users, norm.first, norm_of); });
  std::erase_if(norm_of, [&](const auto& linear) { return !norms.contains(linear.second); });

  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    const Value original = r.original();
    if (const auto found = norms.find(original); found != norms.end()) {
      Balanced& balanced = found->second;
      const Numbers factors = factors_for(node, balanced.readers);
      balanced.factors = r.constant(Tensor::from_floats(DType::kF32, {std::ssize(factors)}, factors));
      Values operands = node->inputs;
      for (Value& parameter : std::span(operands).subspan(1)) parameter = r.div(parameter, balanced.factors);
      balanced.norm = r.make(node->op, operands);
      return nullptr;
    }
    const auto layer = layer_of.find(original);
    if (layer == layer_of.end()) return nullptr;
    if (const auto norm = norm_of.find(original); norm != norm_of.end()) {
      const Balanced& balanced = norms.at(norm->second);
      layer->second->weight = r.mul(node->input(1), balanced.factors);
      node =
          r.linear(viewed_like(r, original->input(0), balanced.norm), layer->second->weight, node->optional_input(2));
    }
    return layer->second->node = node;
  });
  return norms.size();
}

}  // namespace xg::passes
