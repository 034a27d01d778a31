#include "graph/graph.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "graph/bodies.h"
#include "graph/canonical.h"
#include "graph/shape_rules.h"

namespace xg::graph {
namespace {

// Constants up to this size are compared by their contents, so that equal literals are one node.
constexpr int64_t kSmallConstantElements = 16;

bool is_small(const Tensor& tensor) { return tensor.elements() <= kSmallConstantElements; }

std::string contents(const Tensor& tensor) {
  const Tensor dense = tensor.dense();
  const Bytes bytes = dense.bytes();
  return bytes.empty() ? "" : std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

// Covers the attributes that often tell apart many nodes with the same operands.
size_t hash_of(const Op& op, const Values& operands) {
  size_t hash = op.index();
  const auto mix = [&](size_t part) { hash = (hash ^ part) * 0x9E3779B1U + (hash >> 17); };
  for (const Value operand : operands) mix(operand->id);
  if (const auto* constant = std::get_if<Constant>(&op)) {
    const Tensor& tensor = constant->tensor;
    mix(is_small(tensor) ? std::hash<std::string>()(contents(tensor)) : reinterpret_cast<uintptr_t>(tensor.data));
  }
  if (const auto* state = std::get_if<State>(&op)) mix(std::hash<std::string>()(state->name));
  if (const auto* slice = std::get_if<Slice>(&op)) mix(slice->start.hash());
  if (const auto* input = std::get_if<Input>(&op)) mix(std::hash<std::string>()(input->name));
  if (const auto* size = std::get_if<SizeValue>(&op)) mix(size->size.hash());
  return hash;
}

bool is_root(const Node& node) { return node.is<Input>() || node.is<State>() || node.has_several_results(); }

bool is_constant(const Node& node) {
  if (is_root(node) || node.is<Measure>() || !is_static(node.shape)) return false;
  if (const auto* size = node.as<SizeValue>()) return size->size.is_static();
  if (const auto* slice = node.as<Slice>(); slice != nullptr && !slice->start.is_static()) return false;
  if (const auto* pad = node.as<Pad>(); pad != nullptr && !is_static(pad->before)) return false;
  return std::all_of(node.inputs.begin(), node.inputs.end(), [](Value input) { return input->is_constant; });
}

void check_limits(Graph& graph, const ValueType& type) {
  if (type.shape.size() > kMaxRank) refuse("rank ", type.shape.size(), " is above the limit of ", kMaxRank);
  Size bytes = static_cast<int64_t>(size_of(type.dtype));
  for (const Size& size : type.shape) {
    if (size.lowest() < 0) graph.require(at_most(0, size), cat("size ", size.text(), " must not be negative"));
    if (!size.is_from_data()) bytes = bytes * std::max<int64_t>(size.example(), 1);
  }
  if (bytes.value() > kMaxTensorBytes) {
    refuse("a tensor of shape ", text(type.shape), " is above the limit of ", format_bytes(kMaxTensorBytes));
  }
}

// Depth first, without recursion, since graphs can be very deep.
class Walk {
 public:
  void add(Value root) {
    if (!seen_.insert(root).second) return;
    std::vector<std::pair<Value, size_t>> stack = {{root, 0}};
    while (!stack.empty()) {
      const auto [node, next] = stack.back();
      if (next == node->inputs.size()) {
        order_.push_back(node);
        stack.pop_back();
        continue;
      }
      ++stack.back().second;
      if (seen_.insert(node->inputs[next]).second) stack.emplace_back(node->inputs[next], 0);
    }
  }
  bool reached(Value node) const { return seen_.contains(node); }
  Values take() { return std::move(order_); }

 private:
  std::unordered_set<Value> seen_;
  Values order_;
};

}  // namespace

bool Constant::operator==(const Constant& other) const {
  const Tensor& a = tensor;
  const Tensor& b = other.tensor;
  if (a.dtype != b.dtype || a.sizes != b.sizes || is_learned != other.is_learned) return false;
  return is_small(a) ? contents(a) == contents(b) : a.data == b.data && a.strides == b.strides;
}

std::string Origin::text() const {
  std::string text = node.empty() ? "a node" : node;
  if (!target.empty()) text += cat(" (", target, ")");
  if (!module.empty()) text += cat(" in ", module);
  if (!source.empty()) text += cat(" at ", source);
  return text;
}

std::string Node::op_name() const {
  if (const auto* elementwise = as<Elementwise>()) return std::string(about(elementwise->fn).name);
  return std::visit([]<typename T>(const T&) { return T::kName; }, op);
}

const Bodies& Node::bodies() const {
  static const Bodies kNone;
  return is<Branch>() ? as<Branch>()->bodies : is<Loop>() ? as<Loop>()->bodies : kNone;
}

Values Body::live_nodes() const {
  Values roots = checks;
  for (const Port& output : outputs) roots.push_back(output.value);
  return topological_order(roots);
}

Graph::Graph() { set_origin(Origin{}); }
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Value Graph::add(Op op, Values operands) {
  if (open_body_ != nullptr) {
    for (Value& operand : operands) operand = open_body_->capture(operand);
  }
  const size_t hash = hash_of(op, operands);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->inputs == operands && entry->second->op == op) return entry->second;
  }
  ValueType type = infer_type(*this, op, operands);
  check_limits(*this, type);
  Node node = {static_cast<uint32_t>(nodes_.size()),
               std::move(op),
               std::move(operands),
               type.dtype,
               std::move(type.shape),
               origin_};
  if (const Value simpler = canonical_form(*this, node)) return simpler;
  if (nodes_.size() >= kMaxNodes) refuse("the graph has more than ", kMaxNodes, " nodes");
  node.id = static_cast<uint32_t>(nodes_.size());
  node.is_constant = is_constant(node);
  if (is_root(node) || std::ranges::any_of(node.inputs, [](Value input) { return input->scope != 0; })) {
    node.scope = open_body_ == nullptr || node.is<State>() ? 1 : open_body_->scope();
  }
  return by_hash_.emplace(hash, &nodes_.emplace_back(std::move(node)))->second;
}

void Graph::set_origin(Origin origin) { origin_ = &origins_.emplace_back(std::move(origin)); }

void Graph::require(const Size& condition, const std::string& text) {
  const bool is_example_real =
      condition.is_static() || (depth_ == 0 && !examples_are_guesses && !condition.is_from_data());
  XG_REQUIRE(condition.example() != 0 || !is_example_real, text);
  if (condition.is_static() || condition.lowest() > 0) return;
  const auto same = [&](const Guard& guard) { return guard.condition == condition; };
  if (std::none_of(guards.begin(), guards.end(), same)) guards.push_back({condition, text});
}

Size Graph::unify(const Size& a, const Size& b, std::string_view what) {
  if (a == b) return a;
  require(equals(a, b), cat(what, " must be equal: ", a.text(), " and ", b.text()));
  if (a.is_static() || b.is_static()) return a.is_static() ? a : b;
  if (a.is_from_data() != b.is_from_data()) return a.is_from_data() ? b : a;
  const std::string first = a.text();
  const std::string second = b.text();
  return std::pair(first.size(), first) < std::pair(second.size(), second) ? a : b;
}

void Graph::note(const std::string& text) {
  if (std::find(notes.begin(), notes.end(), text) == notes.end()) notes.push_back(text);
}

Values Graph::live_nodes() const {
  Walk walk;
  for (const Value check : checks) walk.add(check);
  for (const Port& output : outputs) walk.add(output.value);
  for (const StateUpdate& update : updates) {
    if (update.state->as<State>()->is_shared) walk.add(update.state);
  }
  // One update's value may read another's state.
  for (bool grew = true; grew;) {
    grew = false;
    for (const StateUpdate& update : updates) {
      if (!walk.reached(update.state) || walk.reached(update.value)) continue;
      walk.add(update.value);
      grew = true;
    }
  }
  return walk.take();
}

Values topological_order(const Values& roots) {
  Walk walk;
  for (const Value root : roots) walk.add(root);
  return walk.take();
}

std::string to_text(const Node& node) {
  std::vector<std::string> operands;
  operands.reserve(node.inputs.size());
  for (const Value input : node.inputs) operands.push_back(cat("%", input->id));
  std::string line =
      cat("%", node.id, " = ", node.op_name(), "(", join(operands, ", "), ") ", name_of(node.dtype), text(node.shape));
  if (const auto* constant = node.as<Constant>(); constant != nullptr && is_small(constant->tensor)) {
    for (const double value : constant->tensor.floats()) line += cat(" ", value);
  }
  if (const auto* permute = node.as<Permute>())
    line += cat(" order ", Dims(permute->order.begin(), permute->order.end()));
  if (const auto* slice = node.as<Slice>())
    line += cat(" axis ", slice->axis, " from ", slice->start.text(), " by ", slice->step);
  if (const auto* clamp = node.as<Clamp>()) line += cat(" to [", clamp->min, ", ", clamp->max, "]");
  if (const auto* quantize = node.as<Quantize>())
    line += cat(" within [", quantize->range.min, ", ", quantize->range.max, "]");
  if (const auto* dequantize = node.as<Dequantize>())
    line += cat(" within [", dequantize->range.min, ", ", dequantize->range.max, "]");
  if (const auto* measure = node.as<Measure>()) line += cat(" as ", text(measure->symbols));
  if (!node.origin->node.empty()) line += cat("  # ", node.origin->node);
  for (const auto& body : node.bodies()) {
    line += "\n{";
    for (const Value inner : body->live_nodes()) line += cat('\n', to_text(*inner));
    for (const Port& output : body->outputs) line += cat("\ngives %", output.value->id);
    line += "\n}";
  }
  return line;
}

std::string to_text(const Graph& graph) {
  std::string lines;
  for (const Value node : graph.live_nodes()) lines += to_text(*node) + '\n';
  for (const Port& output : graph.outputs) lines += cat("output ", output.name, " = %", output.value->id, '\n');
  for (const StateUpdate& update : graph.updates)
    lines += cat("update %", update.state->id, " = %", update.value->id, '\n');
  return lines;
}

}  // namespace xg::graph
