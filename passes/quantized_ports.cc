// Makes a model take and return its 8-bit integers, and not the floats that they stand for.

#include <unordered_map>

#include "base/error.h"
#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

bool is_transparent(Value node) { return node->is<Reshape>() || node->is<Permute>() || node->is<Slice>(); }

std::string text(const PortQuantization& parameters) {
  return cat(name_of(parameters.range.dtype), " with scale ", parameters.scale, " and zero point ",
             parameters.zero_point);
}

// The parameters of the first Quantize on every branch from an input.
PortQuantization input_parameters(const Port& port, const Users& users) {
  const std::string problem = cat("input \"", port.name, "\" cannot be quantized: ");
  Value first = nullptr;
  std::optional<PortQuantization> agreed;
  for (Values pending = {port.value}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (users.is_result(value)) refuse(problem, "it reaches an output with no quantize on the way");
    for (const Value user : users.of(value)) {
      const std::optional<PortQuantization> parameters = user->is<Quantize>() ? static_parameters(user) : std::nullopt;
      if (is_transparent(user)) {
        pending.push_back(user);
      } else if (!parameters || !is_reversible(*parameters)) {
        refuse(problem, user->origin->text(), " reads it as floats, and no static int8 quantize comes first");
      } else if (agreed && agreed != parameters) {
        refuse(problem, "its branches disagree. ", first->origin->text(), " quantizes it to ", text(*agreed), ", and ",
               user->origin->text(), " to ", text(*parameters));
      } else {
        first = user;
        agreed = parameters;
      }
    }
  }
  if (!agreed) refuse(problem, "no quantize reads it");
  return *agreed;
}

}  // namespace

void quantize_inputs(Graph& graph) {
  const Builder b(graph);
  const Users users(graph);
  std::unordered_map<Value, Value> replacements;
  for (Port& port : graph.inputs) {
    if (!is_float(port.value->dtype) || users.count(port.value) == 0) continue;
    const PortQuantization parameters = input_parameters(port, users);
    graph.set_origin(port.value->origin);
    const Value integers = b.make(Input{port.name, parameters.range.dtype, port.value->shape});
    replacements[port.value] = dequantize(b, integers, parameters);
    port = {port.name, integers, parameters};
  }
  // The Dequantize put here meets the model's own Quantize when quantization is moved, and both go.
  Rewriter::run(graph, [&](Rewriter&, Value node) -> Value {
    const auto found = replacements.find(node);
    return found != replacements.end() ? found->second : nullptr;
  });
}

void quantize_outputs(Graph& graph) {
  const Builder b(graph);
  for (Port& port : graph.outputs) {
    if (!is_float(port.value->dtype)) continue;
    Values views;
    Value source = port.value;
    for (; is_transparent(source); source = source->input(0)) views.push_back(source);
    port.quantization = source->is<Dequantize>() ? static_parameters(source) : std::nullopt;
    if (!port.quantization || !is_reversible(*port.quantization)) {
      refuse("output \"", port.name, "\" cannot be quantized: it comes from ", source->origin->text(),
             " as floats, and not from a static int8 dequantize");
    }
    port.value = source->input(0);
    for (auto view = views.rbegin(); view != views.rend(); ++view) {
      graph.set_origin((*view)->origin);
      port.value = b.make((*view)->op, {port.value});
    }
  }
}

}  // namespace xg::passes
