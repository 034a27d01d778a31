#include "runtime/delegate/value_layout.h"

#include <algorithm>
#include <numeric>

#include "runtime/memory_plan.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using xnn::Family;
using xnn::kNoId;

bool needs_scratch(const xnn::Value& value) {
  return value.flags == 0 && !value.is_constant() && value.datatype != xnn::XNNDatatype::qdint8;
}

}  // namespace

bool is_view(const xnn::CheckedGraph& graph, const Unit& unit) {
  const xnn::Node& node = unit.nodes[0];
  return (node.family == Family::kReshape || node.family == Family::kCopy) && !graph.values[node.output].is_output();
}

void ValueLayout::plan(const Delegate& delegate, std::span<const xnn::Shape> shapes) {
  const std::vector<xnn::Value>& values = delegate.graph.values;
  homes.resize(values.size());
  std::iota(homes.begin(), homes.end(), 0);
  offsets.assign(values.size(), 0);
  if (std::none_of(values.begin(), values.end(), needs_scratch)) return;

  std::vector<size_t> last_use(values.size());  // By home: the last unit that needs it.
  for (size_t time = 0; time < delegate.units.size(); ++time) {
    const Unit& unit = delegate.units[time];
    if (is_view(delegate.graph, unit)) homes[unit.nodes[0].output] = homes[unit.nodes[0].inputs[0]];
    for (const xnn::Node& node : unit.nodes) {
      for (const uint32_t input : node.used_inputs()) last_use[homes[input]] = time;
      last_use[homes[node.output]] = time;
      if (node.index_output != kNoId) last_use[node.index_output] = time;
    }
  }

  MemoryPlan memory;
  std::vector<bool> live(values.size());
  const auto bytes = [&](uint32_t index) {
    return shapes[index].elements() * size_of(xnn::storage_type(values[index].datatype));
  };
  for (size_t time = 0; time < delegate.units.size(); ++time) {
    const auto dies = [&](uint32_t index) {
      return index != kNoId && live[homes[index]] && last_use[homes[index]] == time;
    };
    const auto place = [&](const xnn::Node& node, uint32_t output) {
      if (output == kNoId || homes[output] != output || live[output] || !needs_scratch(values[output])) return;
      live[output] = true;
      const bool elementwise =
          node.family == Family::kUnary || node.family == Family::kBinary || node.family == Family::kSoftmax;
      for (const uint32_t input : node.used_inputs()) {
        // The other operand may be a view of the same memory, broadcast in another way.
        const uint32_t other = node.inputs[0] == input ? node.inputs[node.input_count - 1] : node.inputs[0];
        if (!elementwise || !dies(input) || shapes[input] != shapes[output] ||
            (other != input && homes[other] == homes[input]))
          continue;
        offsets[output] = offsets[homes[input]];
        live[homes[input]] = false;
        return;
      }
      offsets[output] = memory.place(bytes(output));
    };
    const auto free = [&](uint32_t index) {
      if (!dies(index)) return;
      memory.free(offsets[homes[index]], bytes(homes[index]));
      live[homes[index]] = false;
    };
    for (const xnn::Node& node : delegate.units[time].nodes) {
      place(node, node.output);
      place(node, node.index_output);
    }
    for (const xnn::Node& node : delegate.units[time].nodes) {
      for (const uint32_t input : node.used_inputs()) free(input);
      free(node.output);
      free(node.index_output);
    }
  }
  scratch_bytes = memory.size();
}

}  // namespace xg::runtime
