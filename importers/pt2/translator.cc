#include "importers/pt2/translator.h"

#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using Kind = Datum::Kind;

constexpr std::string_view kHigherOrder = "higher_order.";

Datum resolve(const Argument& argument, const std::unordered_map<std::string, Datum>& names) {
  switch (argument.kind) {
    case Argument::Kind::kNone:
      return {};
    case Argument::Kind::kBool:
      return {.kind = Kind::kBool, .size = argument.integer};
    case Argument::Kind::kInteger:
      return {.kind = Kind::kInteger, .size = argument.integer};
    case Argument::Kind::kFloat:
      return {.kind = Kind::kFloat, .real = argument.real};
    case Argument::Kind::kText:
      return {.kind = Kind::kText, .text = argument.text};
    case Argument::Kind::kGraph:
      return {.kind = Kind::kGraph, .graph = argument.graph.get()};
    case Argument::Kind::kComplex:
    case Argument::Kind::kList: {
      Datum list{.kind = argument.kind == Argument::Kind::kList ? Kind::kList : Kind::kComplex};
      list.items.reserve(argument.items.size());
      for (const Argument& item : argument.items) list.items.push_back(resolve(item, names));
      return list;
    }
    case Argument::Kind::kTensor:
    case Argument::Kind::kNumber: {
      const auto found = names.find(argument.text);
      XG_REQUIRE(found != names.end(), "the value ", argument.text, " is used but never defined");
      return found->second;
    }
    case Argument::Kind::kUnsupported:
      break;
  }
  refuse("arguments of the type \"", argument.text, "\" are not supported");
}

bool holds_unknown(const std::vector<Datum>& data) {
  return std::ranges::any_of(data, [](const Datum& d) { return d.kind == Kind::kUnknown || holds_unknown(d.items); });
}

// The export has already worked out an integer or bool that follows from the input shapes.
std::optional<Size> known_size(Symbols& symbols, const ExportedGraph& scope, const ExportedNode& node) {
  if (node.outputs.size() != 1 || node.outputs[0].kind != Argument::Kind::kNumber) return std::nullopt;
  const auto saved = scope.integers.find(node.outputs[0].text);
  if (saved == scope.integers.end()) return std::nullopt;
  const Result<Size> size = catching([&] { return symbols.size(saved->second); });
  return size.ok() ? std::optional(*size) : std::nullopt;
}

}  // namespace

std::vector<Datum> Translator::run(const ExportedGraph& graph, std::vector<Datum> inputs) {
  XG_REQUIRE(inputs.size() == graph.inputs.size(), "a graph of ", graph.inputs.size(), " inputs is given ",
             inputs.size());
  Names names;
  const auto define = [&](const std::vector<Argument>& arguments, std::vector<Datum> data) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].is_named()) names[arguments[i].text] = std::move(data.at(i));
    }
  };
  define(graph.inputs, std::move(inputs));
  for (const ExportedNode& node : graph.nodes) {
    if (context_.graph.id_limit() >= kMaxNodes) refuse("the model needs more than ", kMaxNodes, " nodes");
    context_.graph.set_origin(node.origin);
    const Value active = context_.active;
    Result<std::vector<Datum>> results = catching([&] { return translate(graph, node, names); });
    context_.active = active;
    if (!results.ok()) refusals_.push_back(cat(node.origin.text(), ": ", results.status().message()));
    define(node.outputs, results.ok() ? std::move(*results) : stand_ins(graph, node));
  }
  std::vector<Datum> outputs;
  for (const Argument& output : graph.outputs) outputs.push_back(resolve(output, names));
  return outputs;
}

std::vector<Datum> Translator::translate(const ExportedGraph& scope, const ExportedNode& node, const Names& names) {
  if (const std::optional<Size> size = known_size(context_.symbols, scope, node)) {
    return {{.kind = Kind::kInteger, .size = *size}};
  }
  std::vector<Datum> arguments;
  arguments.reserve(node.inputs.size());
  for (const NamedArgument& input : node.inputs) arguments.push_back(resolve(input.value, names));
  if (holds_unknown(arguments)) return stand_ins(scope, node);

  Call call(context_, scope, node, std::move(arguments));
  const std::string_view target = node.origin.target;
  std::vector<Datum> results =
      target.starts_with(kHigherOrder) ? higher_order(call, target.substr(kHigherOrder.size())) : convert(call);
  if (results.size() < node.outputs.size()) results.resize(node.outputs.size());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (call.is_used(i) && results[i].kind == Kind::kNone) refuse("its result ", i, " is not supported");
  }
  return results;
}

// In place of a refused node's results, inputs with the shapes that the export gives, where it gives usable ones.
std::vector<Datum> Translator::stand_ins(const ExportedGraph& scope, const ExportedNode& node) {
  skipped_an_effect_ = skipped_an_effect_ || may_have_effects(node);
  std::vector<Datum> results;
  for (const Argument& output : node.outputs) {
    const Result<Datum> result = catching([&] {
      const TensorMeta& meta = scope.meta(output.text);
      const Value value = context_.graph.add(
          graph::Input{cat("refused ", stand_ins_.size()), compute_dtype(meta.dtype()), context_.symbols.shape(meta)});
      stand_ins_.emplace_back(value, context_.aliases.new_tensor(value, &meta));
      return Datum{.kind = Kind::kTensor, .alias = stand_ins_.back().second, .meta = &meta};
    });
    results.push_back(result.ok() ? *result : Datum{.kind = Kind::kUnknown});
  }
  return results;
}

void Translator::report_refusals(bool results_are_complete) const {
  if (refusals_.empty()) return;
  const Values nodes = context_.graph.live_nodes();
  const std::unordered_set<Value> live(nodes.begin(), nodes.end());
  // A refused node may have been a view, so a write to its result may have been meant for another tensor.
  const auto matters = [&](const auto& stand_in) {
    return live.contains(stand_in.first) || stand_in.second.memory_was_written();
  };
  if (results_are_complete && !skipped_an_effect_ && std::ranges::none_of(stand_ins_, matters)) return;
  if (refusals_.size() == 1) refuse("cannot lower ", refusals_.front());
  refuse("cannot lower ", refusals_.size(), " nodes:\n  ", join(refusals_, "\n  "));
}

}  // namespace xg::importers::pt2
