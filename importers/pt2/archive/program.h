#pragma once

// An exported program as its JSON describes it, with nothing interpreted yet.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/dtype.h"
#include "graph/graph.h"
#include "importers/pt2/archive/json.h"

namespace xg::importers::pt2 {

// Refuses the scalar types that the graph lacks, naming them.
DType dtype_from_code(int64_t code);

struct SavedSize {
  int64_t example = 0;
  std::string expression;  // SymPy's text, or empty if the size is static.
};

struct TensorMeta {
  int64_t dtype_code = 0;
  bool is_complex = false;  // The dtype is then that of its real and imaginary parts.
  bool is_strided = true;
  std::vector<SavedSize> sizes;
  graph::Dims strides;  // For the example inputs.
  int64_t offset = 0;
  bool has_static_layout = true;

  static TensorMeta from_json(const Json& json);
  DType dtype() const;
  graph::Dims example_sizes() const;
};

struct ExportedGraph;

struct Argument {
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInteger,
    kFloat,
    kComplex,
    kText,
    kTensor,
    kNumber,
    kList,
    kGraph,
    kUnsupported
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;  // Also the name of a tensor or of a symbolic number, or the variant that is not supported.
  std::vector<Argument> items;
  std::shared_ptr<const ExportedGraph> graph;

  bool is_named() const { return kind == Kind::kTensor || kind == Kind::kNumber; }
};

struct NamedArgument {
  std::string name;
  Argument value;
};

struct ExportedNode {
  graph::Origin origin;  // Its target has no "torch.ops." in front.
  std::vector<NamedArgument> inputs;
  std::vector<Argument> outputs;  // Lists are flattened.
};

struct ExportedGraph {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<ExportedNode> nodes;
  std::unordered_map<std::string, TensorMeta> tensors;
  std::unordered_map<std::string, SavedSize> integers;  // Symbolic integers and bools.
  std::unordered_set<std::string> used;                 // The names that a node reads or the graph returns.

  const TensorMeta& meta(const std::string& name) const;
};

// The part that one input or output of the graph plays.
struct Role {
  enum class Kind : uint8_t { kUser, kWeight, kLiteral, kUserMutation };

  Kind kind = Kind::kUser;
  std::string target;  // The weight that an input is, or the weight or input that an output overwrites.
  bool is_parameter = false;
};

// The keys and positions that lead to a leaf of nested tuples, dicts and dataclasses.
using LeafPath = std::vector<std::string>;

struct Range {
  std::string expression;  // In Python's syntax.
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

struct Program {
  ExportedGraph graph;
  std::vector<Role> input_roles;  // One for each input of the graph, and likewise for outputs.
  std::vector<Role> output_roles;
  std::vector<LeafPath> input_paths;   // Of the user's arguments, literals included; each starts with its name.
  std::vector<LeafPath> output_paths;  // Empty for a leaf that the user did not name.
  std::vector<Range> ranges;
  std::vector<std::string> guards;
  bool is_decomposed = false;  // It was saved after run_decompositions().

  static Program parse(std::string_view json);
};

}  // namespace xg::importers::pt2
