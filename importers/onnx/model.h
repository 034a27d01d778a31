#pragma once

// An ONNX file as it is written. Names and weights are views of its bytes.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"

namespace xg::importers::onnx {

inline constexpr int kMostNesting = 64;  // Of subgraphs, and of functions that call functions.

// The numbers are ONNX's. A file may hold others.
enum class Type : int32_t {  // NOLINT(performance-enum-size)
  kUndefined = 0,
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kBF16 = 16,
  kU4 = 21,
  kI4 = 22,
};

struct StoredTensor {
  std::string_view name;
  Type type = Type::kUndefined;
  std::vector<int64_t> sizes;
  std::string_view message;  // All of it, for numbers that are written one by one.
  std::optional<std::string_view> raw;
  bool is_external = false;
  std::map<std::string_view, std::string_view> location;
};

struct StoredGraph;

// One number, text or tensor is a list of one.
struct Attribute {
  std::string_view name;
  std::string_view reference;  // In a function: the attribute of its caller that this stands for.
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string_view> texts;
  std::vector<StoredTensor> tensors;
  std::shared_ptr<const StoredGraph> graph;
};

using Names = std::vector<std::string_view>;  // An empty name is an input or output that is left out.

struct StoredNode {
  std::string_view name;
  std::string_view domain;  // Empty for ONNX's own.
  std::string_view op;
  std::string_view overload;
  std::string_view scopes;  // What torch.onnx records of the modules around it.
  Names inputs;
  Names outputs;
  std::vector<Attribute> attributes;

  std::string target() const;  // "Conv", or "com.microsoft.FastGelu".
};

struct Dimension {
  int64_t size = -1;  // Negative unless it is fixed.
  std::string_view name;
};

struct StoredPort {
  std::string_view name;
  bool is_tensor = true;  // Or an optional one.
  Type type = Type::kUndefined;
  std::optional<std::vector<Dimension>> shape;
};

struct StoredGraph {
  std::vector<StoredNode> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<StoredPort> inputs;
  std::vector<StoredPort> outputs;
};

using Opsets = std::map<std::string_view, int64_t>;  // By domain.

struct Function {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::vector<Attribute> defaults;
  Opsets opsets;
  StoredGraph graph;
};

struct Model {
  Opsets opsets;
  StoredGraph graph;
  std::vector<Function> functions;
};

Model read_model(Bytes file);

// The elements of a tensor that has no raw bytes, each as a little-endian number of `width` bytes.
std::vector<std::byte> read_listed_elements(const StoredTensor& tensor, size_t width);

}  // namespace xg::importers::onnx
