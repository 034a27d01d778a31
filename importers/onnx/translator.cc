#include "importers/onnx/translator.h"

#include <algorithm>

#include "base/limits.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

constexpr size_t kMostListedRefusals = 20;

// "encoder.layer.0" from "/encoder/layer.0/MatMul", or from "['', 'encoder', 'encoder.layer.0', 'linear']".
std::string module_of(const StoredNode& node) {
  if (const size_t end = node.scopes.rfind("', '"); end != std::string_view::npos && end > 0) {
    const size_t start = node.scopes.rfind('\'', end - 1) + 1;
    return std::string(node.scopes.substr(start, end - start));
  }
  const size_t end = node.name.rfind('/');
  std::string path(node.name.substr(0, end == std::string_view::npos ? 0 : end));
  std::ranges::replace(path, '/', '.');
  return path.substr(path.starts_with('.') ? 1 : 0);
}

graph::Origin origin_of(const StoredNode& node) {
  const bool is_nameless = node.name.empty() && !node.outputs.empty();
  return {.node = std::string(is_nameless ? node.outputs[0] : node.name),
          .target = node.target(),
          .module = module_of(node)};
}

Attributes attributes_of(const StoredNode& node, const Attributes& caller) {
  Attributes attributes;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (const auto passed = caller.find(attribute.reference); passed != caller.end()) {
      attributes[attribute.name] = passed->second;
    }
  }
  return attributes;
}

// Nodes that fail for one reason are listed once.
class Refusals {
 public:
  void add(const graph::Origin& origin, const Status& status) {
    if (lines_.empty() || status.code() == Code::kInternal) code_ = status.code();
    const auto [entry, is_new] = places_.try_emplace(cat(origin.target, status.message()), lines_.size());
    if (is_new) lines_.emplace_back(cat(origin.node, " (", origin.target, "): ", status.message()), 0);
    ++lines_[entry->second].second;
    ++count_;
  }

  void report(bool is_outermost) const {
    if (count_ == 0) return;
    std::vector<std::string> lines;
    for (const auto& [line, count] : std::span(lines_).first(std::min(lines_.size(), kMostListedRefusals))) {
      lines.push_back(count == 1 ? line : cat(line, " (and ", count - 1, " more like it)"));
    }
    // A constant index that is out of range is a fault of the model, and not of an argument.
    const Code code = code_ == Code::kInvalidArgument ? Code::kInvalidModel : code_;
    if (!is_outermost) fail(code, "within it, ", join(lines, "; "));
    fail(code, "cannot lower ", count_ == 1 ? "" : cat(count_, " nodes:\n  "), join(lines, "\n  "));
  }

 private:
  std::vector<std::pair<std::string, size_t>> lines_;
  std::map<std::string, size_t> places_;
  size_t count_ = 0;
  Code code_ = Code::kUnsupported;
};

}  // namespace

Translator::Translator(Context& context, const Model& model) : context_(context), model_(model) {
  for (const Function& function : model.functions)
    functions_[{function.domain, function.name, function.overload}] = &function;
}

Data Translator::run(const Data& inputs) { return run(model_.graph, inputs, {nullptr, model_.opsets, {}, 0}); }

Data Translator::run(const StoredGraph& graph, const Data& inputs, Scope scope) {
  if (scope.depth > kMostNesting) refuse("functions and subgraphs are nested more than ", kMostNesting, " deep");
  XG_REQUIRE(inputs.size() == graph.inputs.size(), "a graph of ", graph.inputs.size(), " inputs is given ",
             inputs.size());
  if (!orders_.contains(&graph)) orders_[&graph] = order_of(graph);
  const Order& order = orders_.at(&graph);
  for (size_t i = 0; i < inputs.size(); ++i) scope.names[graph.inputs[i].name] = inputs[i];
  for (const StoredTensor& stored : graph.initializers) {
    if (!order.used.contains(stored.name)) continue;
    context_.graph.set_origin({.node = std::string(stored.name)});
    scope.names[stored.name] = within(cat("the initializer ", stored.name),
                                      [&] { return context_.weights.load(Builder(context_.graph), stored); });
  }
  Refusals refusals;
  for (const StoredNode* node : order.nodes) {
    if (++translated_ > kMaxNodes)
      refuse("the model has more than ", kMaxNodes, " nodes, with its functions written out");
    context_.graph.set_origin(origin_of(*node));
    Result<Data> results = catching([&] { return translate(*node, scope, order); });
    if (!results.ok()) refusals.add(origin_of(*node), results.status());
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      scope.names[node->outputs[i]] = results.ok() ? std::move(results->at(i)) : Datum{Datum::Kind::kRefused};
    }
    // Inside, the first is enough. To go on could take time that doubles with each level.
    if (scope.depth > 0) refusals.report(false);
  }
  refusals.report(true);
  Data outputs;
  for (const StoredPort& output : graph.outputs) outputs.push_back(find(scope, output.name));
  return outputs;
}

Datum Translator::find(const Scope& scope, std::string_view name) const {
  if (name.empty()) return {};
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    if (const auto found = around->names.find(name); found != around->names.end()) return found->second;
  }
  fail(Code::kInvalidModel, "the value ", name, " is used but never defined");
}

Data Translator::translate(const StoredNode& node, const Scope& scope, const Order& order) {
  const auto function = functions_.find({node.domain, node.op, node.overload});
  const Row* row = row_for(node.domain, node.op);
  if (row == nullptr && function == functions_.end()) refuse("this operator is not supported");
  Call::Parts parts = {.attributes = attributes_of(node, scope.caller)};
  for (const std::string_view name : node.inputs) parts.inputs.push_back(find(scope, name));
  const bool has_subgraph = std::ranges::any_of(node.attributes, [](const Attribute& a) { return a.graph != nullptr; });
  const auto is_refused = [](const Datum& datum) { return datum.kind == Datum::Kind::kRefused; };
  if (std::ranges::any_of(parts.inputs, is_refused) ||
      (has_subgraph && std::ranges::any_of(scope.names, [&](const auto& named) { return is_refused(named.second); }))) {
    return Data(node.outputs.size(), {Datum::Kind::kRefused});
  }
  Data results;
  if (row == nullptr) {
    results = inlined(*function->second, parts.inputs, parts.attributes, scope);
  } else {
    const auto opset = scope.opsets.find(node.domain);
    parts.opset = opset != scope.opsets.end() ? opset->second : 1;
    for (const std::string_view name : node.outputs) parts.wanted.push_back(!name.empty() && order.used.contains(name));
    parts.run = [&](const StoredGraph& subgraph, const Data& inputs) {
      Data outputs = run(subgraph, inputs, {&scope, scope.opsets, scope.caller, scope.depth + 1});
      context_.graph.set_origin(origin_of(node));
      return outputs;
    };
    Call call(context_, std::move(parts));
    results = convert(*row, node.domain, call);
  }
  for (size_t i = results.size(); i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty() && order.used.contains(node.outputs[i])) refuse("its output ", i, " is not supported");
  }
  results.resize(node.outputs.size());
  for (Datum& result : results) {
    if (result.kind == Datum::Kind::kTensor) result.value = context_.symbolic.simplest(result.value);
  }
  return results;
}

Data Translator::inlined(const Function& function, const Data& inputs, Attributes attributes, const Scope& scope) {
  for (const Attribute& fallback : function.defaults) attributes.emplace(fallback.name, &fallback);
  Opsets opsets = function.opsets;
  opsets.insert(model_.opsets.begin(), model_.opsets.end());
  Data all = inputs;
  all.resize(std::max(inputs.size(), function.graph.inputs.size()));
  return run(function.graph, all, {nullptr, opsets, attributes, scope.depth + 1});
}

}  // namespace xg::importers::onnx
