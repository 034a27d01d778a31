#include "importers/pt2/translator.h"

#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "graph/bodies.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using Kind = Datum::Kind;

constexpr std::string_view kHigherOrder = "higher_order.";
// Marks a number that comes from strides or offsets. What the export asserts of those says nothing of any value.
constexpr const char* kOfLayout = "of the layout";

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

const SavedSize* saved_integer(const ExportedGraph& scope, const Argument& argument) {
  const auto found =
      argument.kind == Argument::Kind::kNumber ? scope.integers.find(argument.text) : scope.integers.end();
  return found != scope.integers.end() ? &found->second : nullptr;
}

// The export has already worked out an integer or bool that follows from sizes. What it says of data it has only
// assumed, so that is computed and asserted.
std::optional<Size> known_size(Symbols& symbols, const ExportedGraph& scope, const ExportedNode& node,
                               const std::vector<Datum>& arguments) {
  const SavedSize* saved = node.outputs.size() == 1 ? saved_integer(scope, node.outputs[0]) : nullptr;
  if (saved == nullptr ||
      !(node.origin.target.starts_with("aten.sym_") || std::ranges::all_of(arguments, &Datum::is_number)))
    return std::nullopt;
  const bool is_assumed = saved->expression.find("Symbol(") == std::string::npos;
  const auto is_data = [&](const Datum& datum) {
    return (datum.computed != nullptr && datum.kind != Kind::kFloat) || (is_assumed && datum.size.is_from_data());
  };
  return std::ranges::any_of(arguments, is_data) ? std::nullopt : symbols.known_size(*saved);
}

void define(Context& context, const ExportedGraph& scope, const std::vector<Argument>& arguments,
            std::vector<Datum> data, std::unordered_map<std::string, Datum>& names) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_named()) continue;
    Datum& datum = names[arguments[i].text] = std::move(data.at(i));
    const SavedSize* saved = datum.kind == Kind::kInteger ? saved_integer(scope, arguments[i]) : nullptr;
    if (saved == nullptr) continue;
    if (datum.computed == nullptr) {
      context.symbols.define(*saved, datum.size);
    } else {
      context.symbols.define(*saved, datum.computed);
      datum.saved = saved;
    }
  }
}

// The export goes on with its own expression for an item, where the model has asserted that they are equal.
void check_item(Call& call, const ExportedGraph& scope, const ExportedNode& node, const Datum& result) {
  const SavedSize* saved = saved_integer(scope, node.outputs[0]);
  const bool is_item = result.kind == Kind::kInteger && result.computed != nullptr && call.self().is_tensor();
  if (const std::optional<Size> size = saved != nullptr && is_item ? call.symbols().known_size(*saved) : std::nullopt)
    call.check(call.binary(Fn::kEqual, result.computed, call.size_value(*size)),
               cat("the item must equal ", size->text()));
}

}  // namespace

std::vector<Datum> Translator::run(const ExportedGraph& graph, std::vector<Datum> inputs) {
  XG_REQUIRE(inputs.size() == graph.inputs.size(), "a graph of ", graph.inputs.size(), " inputs is given ",
             inputs.size());
  Names names;
  define(context_, graph, graph.inputs, std::move(inputs), names);
  run_nodes(graph, graph.nodes, names);
  std::vector<Datum> outputs;
  for (const Argument& output : graph.outputs) outputs.push_back(resolve(output, names));
  return outputs;
}

void Translator::run_nodes(const ExportedGraph& scope, std::span<const ExportedNode> nodes, Names& names) {
  for (size_t taken = 1; !nodes.empty(); nodes = nodes.subspan(std::exchange(taken, 1))) {
    const ExportedNode& node = nodes.front();
    if (context_.graph.id_limit() >= kMaxNodes) refuse("the model needs more than ", kMaxNodes, " nodes");
    context_.graph.set_origin(node.origin);
    if (node.origin.target == cat(kBatching, "_vmap_increment_nesting")) {
      taken = within(node.origin.text(), [&] { return run_batched(scope, nodes, names); });
      continue;
    }
    Result<std::vector<Datum>> results = catching([&] { return translate(scope, node, names); });
    if (!results.ok()) {
      // A loop's body may be translated more than once.
      const std::string refusal = cat(node.origin.text(), ": ", results.status().message());
      if (context_.graph.open_body() == nullptr || std::ranges::count(refusals_, refusal) == 0)
        refusals_.push_back(refusal);
    }
    define(context_, scope, node.outputs, results.ok() ? std::move(*results) : stand_ins(scope, node), names);
  }
}

std::vector<Datum> Translator::translate(const ExportedGraph& scope, const ExportedNode& node, const Names& names) {
  std::vector<Datum> arguments;
  arguments.reserve(node.inputs.size());
  for (const NamedArgument& input : node.inputs) arguments.push_back(resolve(input.value, names));
  if (const std::optional<Size> size = known_size(context_.symbols, scope, node, arguments)) {
    return {{.kind = Kind::kInteger, .size = *size}};
  }
  if (node.origin.target == "aten._assert_scalar.default" && arguments.at(0).text == kOfLayout) return {};
  if (holds_unknown(arguments)) {
    const bool is_of_layout =
        std::ranges::count(arguments, kOfLayout, &Datum::text) > 0 && node.origin.target.starts_with("_operator.");
    return is_of_layout ? std::vector<Datum>{{.kind = Kind::kUnknown, .text = kOfLayout}} : stand_ins(scope, node);
  }

  Call call(context_, scope, node, std::move(arguments));
  const std::string_view target = node.origin.target;
  if (target.starts_with(kBatching)) return change_batching(call, node);
  std::vector<Datum> results =
      target.starts_with(kHigherOrder) ? higher_order(call, target.substr(kHigherOrder.size())) : convert(call);
  if (results.size() == 1 && node.outputs.size() == 1 && target.starts_with("aten."))
    check_item(call, scope, node, results[0]);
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
    const bool is_of_layout = node.origin.target.starts_with("aten.sym_st");
    results.push_back(result.ok() ? *result : Datum{.kind = Kind::kUnknown, .text = is_of_layout ? kOfLayout : ""});
  }
  return results;
}

void Translator::report_refusals(bool results_are_complete) const {
  if (refusals_.empty()) return;
  const Values nodes = nodes_at_any_depth(context_.graph);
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
