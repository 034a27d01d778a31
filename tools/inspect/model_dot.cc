#include <map>
#include <set>

#include "base/table.h"
#include "base/text.h"
#include "lowering/calibration/call.h"
#include "schema/program/program_generated.h"
#include "tools/inspect/summary.h"

namespace xg::tools {
namespace {

constexpr std::string_view kPortStyle = R"(shape=ellipse, fillcolor="#eeeeee")";
constexpr std::string_view kStateStyle = R"(shape=cylinder, fillcolor="#d9f0d3")";
constexpr std::string_view kDelegateStyle = R"(fillcolor="#bcd8f5")";
constexpr std::string_view kKernelStyle = R"(fillcolor="#fdd9a8")";

// Graphviz reads escapes and entities inside a quoted label.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : one_line(text)) {
    if (letter == '"' || letter == '\\') safe += '\\';
    safe += letter;
    if (letter == '&') safe += "amp;";
  }
  return safe;
}

class DotWriter {
 public:
  DotWriter(const runtime::Model& model, size_t index) : model_(model), index_(index), method_(chosen().table()) {}

  std::string write() {
    text_ = "digraph model {\n  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11];\n";
    for (size_t i = 0; i < chosen().inputs().size(); ++i) {
      writers_[method_.inputs()->Get(i)->buffer()] = {add_port(cat("input", i), chosen().inputs()[i])};
    }
    for (uint32_t i = 0; i < method_.buffers()->size(); ++i) {
      if (!is_state(i)) continue;
      add_node(state_id(i), flatbuffers::GetString(method_.buffers()->Get(i)->name()), "state", kStateStyle);
    }
    const std::vector<StepSummary> steps = summarize_steps(model_, index_);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].is_delegate) {
        add_delegate(i, steps[i]);
      } else {
        add_kernel(i, steps[i]);
      }
    }
    for (size_t i = 0; i < chosen().outputs().size(); ++i) {
      read(method_.outputs()->Get(i)->buffer(), add_port(cat("output", i), chosen().outputs()[i]));
    }
    for (const auto& [from, to] : edges_) text_ += cat("  ", from, " -> ", to, ";\n");
    return text_ + "}\n";
  }

 private:
  bool is_state(uint32_t buffer) const { return method_.buffers()->Get(buffer)->kind() == fb::BufferKind::State; }
  static std::string state_id(uint32_t buffer) { return cat("state", buffer); }

  void add_node(const std::string& id, std::string_view title, std::string_view detail, std::string_view style) {
    text_ += cat("  ", id, " [label=\"", escaped(title), detail.empty() ? "" : "\\n", escaped(detail), "\", ", style,
                 "];\n");
  }

  std::string add_port(const std::string& id, const runtime::PortInfo& port) {
    add_node(id, port.name, lowering::type_text(port), kPortStyle);
    return id;
  }

  void read(uint32_t buffer, const std::string& reader) {
    if (is_state(buffer)) edges_.emplace(state_id(buffer), reader);
    for (const std::string& writer : writers_[buffer]) edges_.emplace(writer, reader);
  }

  void write(uint32_t buffer, const std::string& writer) {
    if (is_state(buffer)) {
      edges_.emplace(writer, state_id(buffer));
    } else {
      writers_[buffer].push_back(writer);
    }
  }

  void add_kernel(size_t index, const StepSummary& summary) {
    const fb::Step& step = *method_.steps()->Get(index);
    const std::string id = cat("step", index);
    add_node(id, summary.ops_text(), summary.place_text(), kKernelStyle);
    for (const fb::Operand* operand : *step.inputs()) read(operand->buffer(), id);
    for (const fb::Operand* operand : *step.outputs()) write(operand->buffer(), id);
  }

  void add_delegate(size_t index, const StepSummary& summary) {
    const fb::Step& step = *method_.steps()->Get(index);
    const xnn::CheckedGraph graph = delegate_graph(model_, step);
    text_ += cat("  subgraph cluster", index, " {\n  label=\"delegate, step ", index,
                 "\"; labeljust=l; fontname=Helvetica; fontsize=9; style=rounded; color=\"#6b9bd1\";\n");
    std::map<uint32_t, std::string> producers;
    for (size_t n = 0; n < graph.nodes.size(); ++n) {
      const xnn::Node& node = graph.nodes[n];
      const std::string id = cat("step", index, '_', n);
      add_node(id, summary.ops[n], summary.origins[n].place(), kDelegateStyle);
      for (const uint32_t input : node.used_inputs()) {
        if (producers.contains(input)) {
          edges_.emplace(producers[input], id);
        } else if (input != xnn::kNoId && graph.values[input].is_input()) {
          read(step.inputs()->Get(graph.values[input].external_id)->buffer(), id);
        }
      }
      for (const uint32_t output : {node.output, node.index_output}) {
        if (output == xnn::kNoId) continue;
        producers[output] = id;
        const xnn::Value& value = graph.values[output];
        if (value.is_output()) write(step.outputs()->Get(value.external_id - step.inputs()->size())->buffer(), id);
      }
    }
    text_ += "  }\n";
  }

  const runtime::Method& chosen() const { return model_.methods()[index_]; }

  const runtime::Model& model_;
  size_t index_;
  const fb::Method& method_;
  std::map<uint32_t, std::vector<std::string>> writers_;  // Of each buffer, so far.
  std::set<std::pair<std::string, std::string>> edges_;
  std::string text_;
};

}  // namespace

std::string model_dot(const runtime::Model& model, size_t index) { return DotWriter(model, index).write(); }

}  // namespace xg::tools
