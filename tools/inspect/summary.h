#pragma once

// What `inspect` shows.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/model/model.h"
#include "schema/xnn/checked_graph.h"

namespace xg::fb {
struct Step;
}

namespace xg::tools {

struct OriginSummary {
  std::string node;
  std::string target;
  std::string module;
  std::string source;

  // The module, or failing that the node.
  const std::string& place() const { return module.empty() ? node : module; }
};

struct StepSummary {
  bool is_delegate = false;
  std::vector<std::string> ops;        // A delegate's XNNGraph nodes, or a kernel's name.
  std::vector<std::string> functions;  // What a map, reduce, scan or normalize kernel computes.
  std::vector<OriginSummary> origins;  // For a delegate, one for each op.
  std::string reason;                  // Why a kernel step is not delegated.

  std::string ops_text() const;    // "XNNConv2d x3, XNNAdd", or "map: Add, Gelu"
  std::string place_text() const;  // "layer1.0.conv1 ... layer1.2"
};

struct StateSummary {
  std::string name;
  DType dtype = DType::kF32;
  uint64_t bytes = 0;
};

struct SymbolSummary {
  std::string name;
  int64_t min = 0;
  int64_t max = 0;  // INT64_MAX if unbounded.
  int64_t example = 0;
};

// Of one method, and the names of what else the file holds.
struct ModelSummary {
  std::string method;
  std::vector<std::string> methods;
  std::map<std::string, uint64_t> blob_bytes;
  std::vector<runtime::PortInfo> inputs;
  std::vector<runtime::PortInfo> outputs;
  std::vector<SymbolSummary> symbols;
  std::vector<std::string> guards;
  std::vector<StateSummary> state;
  std::vector<StepSummary> steps;
  std::map<std::string, uint64_t> weight_bytes;  // By dtype. A shared weight counts once.
  uint64_t arena_bytes = 0;                      // At the example sizes.
};

bool has_state(const runtime::Method& method);
xnn::CheckedGraph delegate_graph(const runtime::Model& model, const fb::Step& step);
std::vector<StepSummary> summarize_steps(const runtime::Model& model, size_t index = 0);

// Runs the model once, to learn the size of its arena.
ModelSummary summarize(const runtime::Model::Handle& model, size_t index = 0);

std::string summary_text(const ModelSummary& summary);

// For Graphviz.
std::string model_dot(const runtime::Model& model, size_t index = 0);

}  // namespace xg::tools
