// An export records a vmap as its function's nodes on one item, between markers. Those nodes become a loop.

#include "graph/compose/control.h"
#include "importers/pt2/translator.h"

namespace xg::importers::pt2 {
namespace {

// The nodes after the first, up to the marker that matches it.
std::span<const ExportedNode> batched_nodes(std::span<const ExportedNode> nodes) {
  int depth = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::string& target = nodes[i].origin.target;
    depth += target.ends_with("_vmap_increment_nesting") ? 1 : target.ends_with("_vmap_decrement_nesting") ? -1 : 0;
    if (depth == 0) return nodes.subspan(1, i - 1);
  }
  refuse("its vmap never ends");
}

void list_names(const Argument& argument, std::vector<std::string>& names) {
  if (argument.is_named()) names.push_back(argument.text);
  for (const Argument& item : argument.items) list_names(item, names);
}

}  // namespace

size_t Translator::run_batched(const ExportedGraph& scope, std::span<const ExportedNode> nodes, Names& names) {
  const std::span<const ExportedNode> inner = batched_nodes(nodes);
  const Argument& count = nodes.front().inputs.at(0).value;
  const Datum length =
      count.is_named() ? names.at(count.text) : Datum{.kind = Datum::Kind::kInteger, .size = count.integer};
  Call call(context_, scope, nodes.front(), {length});

  std::vector<std::string> read;
  for (const ExportedNode& node : inner) {
    for (const NamedArgument& input : node.inputs) list_names(input.value, read);
  }
  Names outside;
  for (const std::string& name : read) {
    if (names.contains(name)) outside[name] = detached(context_, names.at(name));
  }
  const Symbols::FromData symbols = context_.symbols.from_data();
  const int64_t level = std::ssize(batches_) + 1;
  Batch batch = {};
  const Values stacked = scan(call, call.self().size(), {}, [&](Value index, const Values&) {
    batches_[level] = {index};
    Names own = outside;
    run_nodes(scope, inner, own);
    batch = batches_.extract(level).mapped();
    context_.symbols.from_data() = symbols;
    call.restore_origin();
    return Iteration{{}, batch.rows};
  });
  for (const auto& [name, datum] : outside) {
    if (datum.kind == Datum::Kind::kTensor && datum.alias.memory_was_written())
      refuse("a vmap changes ", name, " in place");
  }
  for (size_t i = 0; i < stacked.size(); ++i) {
    const ExportedNode& end = *batch.ends[i];
    const Value result = call.move_axis(stacked[i], 0, wrap_axis(end.inputs.at(3).value.integer, stacked[i]->rank()));
    names[end.outputs.at(0).text] = Call(context_, scope, end, {}).checked_result(0, result);
  }
  return inner.size() + 2;
}

std::vector<Datum> Translator::change_batching(Call& call, const ExportedNode& node) {
  const std::string_view name = call.target().substr(kBatching.size());
  if (name == "lazy_load_decompositions") return std::vector<Datum>(node.outputs.size());
  const bool adds = name == "_add_batch_dim";
  if ((!adds && name != "_remove_batch_dim") || batches_.empty())
    refuse("this transform of a function is not supported");
  const Value x = call.self().tensor();
  Batch& batch = batches_.rbegin()->second;
  if (adds) return {call.checked_result(0, row_at(call, x, call.at(1).axis(x->rank()), batch.index))};
  batch.rows.push_back(x);
  batch.ends.push_back(&node);
  return {{.kind = Datum::Kind::kUnknown}};
}

}  // namespace xg::importers::pt2
