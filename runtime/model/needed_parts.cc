#include "runtime/model/needed_parts.h"

#include <algorithm>

#include "runtime/delegate/delegate.h"
#include "runtime/parts.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

// As the names of XNNPACK's kernels have it.
std::string type_of(const xnn::Value& value) {
  switch (value.datatype) {
    case xnn::XNNDatatype::fp32:
      return "f32";
    case xnn::XNNDatatype::fp16:
      return "f16";
    case xnn::XNNDatatype::qint8:
      return "qs8";
    case xnn::XNNDatatype::quint8:
      return "qu8";
    case xnn::XNNDatatype::qdint8:
      return "qd8";
    default:
      return "plain";
  }
}

// Else XNNPACK may turn to its plain loops, if only to fill in a table.
bool has_tuned_kernel(const xnn::Node& node, const std::string& from, const std::string& to) {
  using enum xnn::XNodeUnion;
  if (node.kind == XNNConvert) return from == to || from == "f32" || to == "f32";
  return node.kind == XNNClamp || node.kind == XNNAdd || node.kind == XNNMultiply;
}

void add_parts(const xnn::CheckedGraph& graph, const xnn::Node& node, std::set<std::string>& parts) {
  using enum xnn::Family;
  const std::string from = type_of(graph.input(node, 0));
  const std::string to = type_of(graph.values[node.output]);
  parts.insert({std::string(part_of(node.family)), from, to});
  const auto is = [&](auto... families) { return ((node.family == families) || ...); };
  if (is(kFullyConnected, kMatmul, kAttention, kConvolution)) parts.insert(from + "-product");
  if (is(kUnary, kConvert, kBinary) && !has_tuned_kernel(node, from, to)) parts.insert("plain");
}

}  // namespace

std::set<std::string> needed_parts(const Model& model) {
  std::set<std::string> parts;
  for (const std::span<const Method> methods : {model.methods(), model.bodies()}) {
    for (const Method& method : methods) {
      for (const fb::Step* step : *method.table().steps()) parts.insert(fb::EnumNameWork(step->work_type()));
      for (const std::unique_ptr<Delegate>& delegate : method.delegates()) {
        if (delegate == nullptr) continue;
        for (const Unit& unit : delegate->units) {
          for (const xnn::Node& node : unit.nodes) add_parts(delegate->graph, node, parts);
        }
      }
    }
  }
  return parts;
}

Status check_parts_are_built(const Model& model) {
  if constexpr (kHasAllParts) return {};
  std::vector<std::string> missing;
  for (const std::string& part : needed_parts(model)) {
    if (!is_built(part)) missing.push_back(part);
  }
  return unsupported_unless(
      missing.empty(),
      "this runtime was built with XNNGRAPH_ONLY_FOR for other files, and lacks: ", join(missing, ", "));
}

}  // namespace xg::runtime

// Here, so that the linker has them before it finds XNNPACK's.
#include "runtime/omitted_choosers.h"
