#include "lowering/calibration/own_text.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "base/limits.h"
#include "graph/builder.h"
#include "graph/queries.h"
#include "runtime/kernels/simd/float_loops.h"

namespace xg::lowering {
namespace {

using namespace graph;

int64_t draw(std::span<const float> logits, std::mt19937_64& random) {
  std::vector<float> weights(logits.size() + kSpareBytes / sizeof(float));
  std::ranges::copy(logits, weights.begin());
  double left = runtime::float_loops().exponentiate(weights.data(), std::ssize(logits));
  left *= static_cast<double>(random() >> 11) * 0x1p-53;
  for (size_t id = 0; id < logits.size(); ++id) {
    if ((left -= weights[id]) < 0) return static_cast<int64_t>(id);
  }
  return std::ranges::max_element(logits) - logits.begin();
}

// `value` for all tokens, as [1, tokens, width]; or null if it mixes tokens before it reaches the choice among them.
Value for_all_tokens(const Builder& b, Value value, const Size& tokens) {
  if (value->rank() == 3 && value->shape[0] == 1 && value->shape[1] == tokens) return value;
  if (value->inputs.empty() || value->rank() == 0) return nullptr;
  const auto varying = std::ranges::find(value->inputs, false, &Node::is_constant);
  const bool chooses = value->is<Slice>() || value->is<Gather>() || value->is<Reshape>();
  if (varying == value->inputs.end() || (*varying)->rank() == 0) return nullptr;
  if (chooses ? varying != value->inputs.begin() || (*varying)->shape.back() != value->shape.back()
              : std::ranges::count(value->inputs, false, &Node::is_constant) > 1) {
    return nullptr;
  }
  const Value rows = for_all_tokens(b, *varying, tokens);
  if (rows == nullptr || chooses) return rows;
  Values operands = value->inputs;
  operands[varying - value->inputs.begin()] = rows;
  if (const auto* norm = value->as<Normalize>(); norm != nullptr && norm->axis == value->rank() - 1) {
    return b.make(Normalize{norm->op, 2, norm->epsilon}, operands);
  }
  const bool is_rowwise =
      (value->is<Linear>() && varying == value->inputs.begin()) || (is_pointwise(value) && value->rank() == 3);
  return is_rowwise ? b.make(value->op, operands) : nullptr;
}

}  // namespace

std::optional<Decoder> Decoder::recognize(const Graph& graph) {
  if (graph.updates.empty() || graph.inputs.size() < 2 || graph.inputs.size() > 3 || graph.outputs.empty())
    return std::nullopt;
  Decoder decoder;
  for (const Port& input : graph.inputs) {
    const Shape& shape = input.value->shape;
    const bool is_index = input.value->dtype == DType::kI64 || input.value->dtype == DType::kI32;
    if (!is_index || shape.empty() || std::ranges::any_of(shape, [](auto& size) { return size.lowest() > 1; }))
      return std::nullopt;
    decoder.inputs_.push_back(input.value);
  }
  decoder.ids_ = decoder.inputs_[0]->rank() < decoder.inputs_[1]->rank() ? 1 : 0;
  const Value logits = graph.outputs[0].value;
  if (!is_float(logits->dtype) || logits->rank() == 0 || !logits->shape.back().is_static()) return std::nullopt;
  decoder.vocabulary_ = logits->shape.back().value();
  bool has_table = false;
  for (const Value node : graph.live_nodes()) {
    // State that another method fills, as an encoder does, would be empty.
    if (node->is<State>() && std::ranges::count(graph.updates, node, &StateUpdate::state) == 0) return std::nullopt;
    if (!node->is<Gather>() || !node->input(0)->is_constant || node->input(0)->rank() != 2) continue;
    const Values sources = topological_order({node->input(1)});
    has_table = has_table || (node->input(0)->shape[0].value() >= decoder.vocabulary_ &&
                              std::ranges::count(sources, decoder.inputs_[decoder.ids_]) > 0);
  }
  return has_table && decoder.vocabulary_ > 1 ? std::optional(decoder) : std::nullopt;
}

Call Decoder::call(std::span<const int64_t> tokens, int64_t position) const {
  Call call;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    std::vector<int64_t> values(std::min<int64_t>(std::ssize(tokens), inputs_[index]->shape.back().highest()));
    std::iota(values.begin(), values.end(), index == 2 ? std::ssize(tokens) - std::ssize(values) : position);
    Dims sizes(inputs_[index]->rank(), 1);
    sizes.back() = std::ssize(values);
    call.push_back(Tensor::from_integers(inputs_[index]->dtype, sizes, index == ids_ ? tokens : values));
  }
  return call;
}

Decoder::Texts Decoder::sample(GraphRunner& runner, size_t count, size_t length, uint64_t seed,
                               const Progress& progress) const {
  std::mt19937_64 random(seed);
  Texts texts(count);
  for (size_t done = 0; done < count; ++done) {
    if (progress) progress("sampling text", done, count);
    std::vector<int64_t>& text = texts[done];
    for (auto next = static_cast<int64_t>(random() % vocabulary_); text.size() < length;) {
      const Result<bool> ran =
          catching([&] { return runner.run(call({&next, 1}, std::ssize(text)), text.empty()), true; });
      if (done == 0 && text.size() > 1 && ran.status().code() == Code::kInvalidArgument) {
        length = text.size();  // Only a call finds where the context ends.
        break;
      }
      or_throw(ran);
      text.push_back(std::exchange(next, draw(runner.result(0).last(vocabulary_), random)));
    }
  }
  if (progress) progress("sampling text", count, count);
  return texts;
}

CallSource Decoder::calls(const Texts& texts) const {
  constexpr int64_t kLongestCall = 96;
  const auto longest = static_cast<size_t>(std::min(inputs_[ids_]->shape.back().highest(), kLongestCall));
  const size_t each = (texts[0].size() + longest - 1) / longest;
  const auto read = [*this, texts, longest, each](size_t index, const std::vector<Port>&) {
    const std::span<const int64_t> rest = std::span(texts[index / each]).subspan(index % each * longest);
    return call(rest.first(std::min(longest, rest.size())), static_cast<int64_t>(index % each * longest));
  };
  return {texts.size() * each, read, each};
}

void give_all_logits(Graph& graph) {
  const size_t ids = graph.inputs[0].value->rank() < graph.inputs[1].value->rank() ? 1 : 0;
  graph.set_origin(graph.outputs[0].value->origin);
  const Value all = for_all_tokens(Builder(graph), graph.outputs[0].value, graph.inputs[ids].value->shape.back());
  if (all != nullptr) graph.outputs[0].value = all;
}

}  // namespace xg::lowering
