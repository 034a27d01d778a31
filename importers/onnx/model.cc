#include "importers/onnx/model.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace xg::importers::onnx {
namespace {

using protozero::pbf_wire_type;

// One field of a message. protozero only asserts that a field has the wire type that is asked for, so this checks.
class Field {
 public:
  explicit Field(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() {
    if (is_pending_) reader_.skip();
    return is_pending_ = reader_.next();
  }
  uint32_t number() const { return reader_.tag(); }
  bool is_packed() const { return reader_.wire_type() == pbf_wire_type::length_delimited; }

  int64_t integer() { return as(pbf_wire_type::varint).get_int64(); }
  std::string_view bytes() {
    const protozero::data_view view = as(pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  void each_integer(const auto& take) {
    if (!is_packed()) return take(integer());
    for (const int64_t number : as(pbf_wire_type::length_delimited).get_packed_int64()) take(number);
  }
  void each_float(const auto& take) {
    if (!is_packed()) return take(as(pbf_wire_type::fixed32).get_float());
    for (const float number : as(pbf_wire_type::length_delimited).get_packed_float()) take(number);
  }
  void each_double(const auto& take) {
    if (!is_packed()) return take(as(pbf_wire_type::fixed64).get_double());
    for (const double number : as(pbf_wire_type::length_delimited).get_packed_double()) take(number);
  }

 private:
  protozero::pbf_reader& as(pbf_wire_type type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    is_pending_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_pending_ = false;
};

auto decoding(const auto& work) {
  try {
    return work();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(Code::kInvalidModel, "the ONNX file is cut short or damaged; if it was downloaded, fetch it again");
  } catch (const protozero::exception&) {
    fail(Code::kInvalidModel, "this is not an ONNX model, or it is damaged");
  }
}

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  std::pair<std::string_view, std::string_view> entry;
  for (Field f(message); f.next();) {
    if (f.number() == kKey) entry.first = f.bytes();
    if (f.number() == kValue) entry.second = f.bytes();
  }
  return entry;
}

enum ListedField : uint8_t { kFloats = 4, kInt32s = 5, kInt64s = 7, kDoubles = 10 };

StoredTensor read_tensor(std::string_view message) {
  enum : uint8_t { kSizes = 1, kType = 2, kName = 8, kRaw = 9, kLocation = 13, kIsExternal = 14 };
  StoredTensor tensor{.message = message};
  size_t runs = 0;
  std::optional<std::string_view> packed;
  for (Field f(message); f.next();) {
    const uint32_t number = f.number();
    if (number == kSizes) f.each_integer([&](int64_t size) { tensor.sizes.push_back(size); });
    if (number == kType) tensor.type = static_cast<Type>(f.integer());
    if (number == kName) tensor.name = f.bytes();
    if (number == kRaw) tensor.raw = f.bytes();
    if (number == kLocation) tensor.location.insert(read_entry(f.bytes()));
    if (number == kIsExternal) tensor.is_external = f.integer() != 0;
    if ((number == kFloats || number == kDoubles) && ++runs == 1 && f.is_packed()) packed = f.bytes();
  }
  if (runs == 1 && !tensor.raw) tensor.raw = packed;  // One run of floats lies as raw bytes do.
  return tensor;
}

StoredGraph read_graph(std::string_view message, int depth);

Attribute read_attribute(std::string_view message, int depth) {
  enum : uint8_t { kName = 1, kReal, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts, kTensors };
  enum : uint8_t { kKind = 20, kReference = 21 };
  enum : uint8_t { kIsReal = 1, kIsInteger, kIsText };
  Attribute attribute;
  int64_t kind = 0;
  for (Field f(message); f.next();) {
    const uint32_t number = f.number();
    if (number == kName) attribute.name = f.bytes();
    if (number == kKind) kind = f.integer();
    if (number == kReference) attribute.reference = f.bytes();
    if (number == kReal || number == kReals) f.each_float([&](float x) { attribute.reals.push_back(x); });
    if (number == kInteger || number == kIntegers) f.each_integer([&](int64_t x) { attribute.integers.push_back(x); });
    if (number == kText || number == kTexts) attribute.texts.push_back(f.bytes());
    if (number == kTensor || number == kTensors) attribute.tensors.push_back(read_tensor(f.bytes()));
    if (number == kGraph) attribute.graph = std::make_shared<const StoredGraph>(read_graph(f.bytes(), depth + 1));
  }
  // Some writers leave out a value that is zero.
  if (kind == kIsReal) attribute.reals.resize(1);
  if (kind == kIsInteger) attribute.integers.resize(1);
  if (kind == kIsText) attribute.texts.resize(1);
  return attribute;
}

StoredNode read_node(std::string_view message, int depth) {
  enum : uint8_t { kInput = 1, kOutput, kName, kOp, kAttribute, kDomain = 7, kOverload, kMetadata };
  StoredNode node;
  for (Field f(message); f.next();) {
    const uint32_t number = f.number();
    if (number == kInput) node.inputs.push_back(f.bytes());
    if (number == kOutput) node.outputs.push_back(f.bytes());
    if (number == kName) node.name = f.bytes();
    if (number == kOp) node.op = f.bytes();
    if (number == kAttribute) node.attributes.push_back(read_attribute(f.bytes(), depth));
    if (number == kDomain) node.domain = plain_domain(f.bytes());
    if (number == kOverload) node.overload = f.bytes();
    if (number != kMetadata) continue;
    if (const auto [key, value] = read_entry(f.bytes()); key == "pkg.torch.onnx.name_scopes") node.scopes = value;
  }
  XG_REQUIRE(!node.op.empty(), "a node has no operator, so the ONNX file is damaged");
  return node;
}

std::vector<Dimension> read_shape(std::string_view message) {
  enum : uint8_t { kDimension = 1, kSize = 1, kName = 2 };
  std::vector<Dimension> shape;
  for (Field f(message); f.next();) {
    if (f.number() != kDimension) continue;
    Dimension& dimension = shape.emplace_back();
    for (Field part(f.bytes()); part.next();) {
      if (part.number() == kSize) dimension.size = part.integer();
      if (part.number() == kName) dimension.name = part.bytes();
    }
  }
  return shape;
}

void read_port_type(std::string_view message, StoredPort& port, bool may_be_optional) {
  enum : uint8_t { kTensor = 1, kDenotation = 6, kOptional = 9, kElement = 1, kShape = 2 };
  for (Field f(message); f.next();) {
    if (f.number() == kDenotation) continue;
    port.is_tensor = f.number() == kTensor;
    if (!port.is_tensor && (f.number() != kOptional || !may_be_optional)) continue;
    for (Field part(f.bytes()); part.next();) {
      if (f.number() == kOptional) {
        if (part.number() == kElement) read_port_type(part.bytes(), port, false);
      } else if (part.number() == kElement) {
        port.type = static_cast<Type>(part.integer());
      } else if (part.number() == kShape) {
        port.shape = read_shape(part.bytes());
      }
    }
  }
}

StoredPort read_port(std::string_view message) {
  enum : uint8_t { kName = 1, kType = 2 };
  StoredPort port;
  for (Field f(message); f.next();) {
    if (f.number() == kName) port.name = f.bytes();
    if (f.number() == kType) read_port_type(f.bytes(), port, true);
  }
  return port;
}

StoredGraph read_graph(std::string_view message, int depth) {
  enum : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15 };
  if (depth > kMostNesting) refuse("subgraphs are nested more than ", kMostNesting, " deep");
  StoredGraph graph;
  for (Field f(message); f.next();) {
    const uint32_t number = f.number();
    if (number == kNode) graph.nodes.push_back(read_node(f.bytes(), depth));
    if (number == kInitializer) graph.initializers.push_back(read_tensor(f.bytes()));
    if (number == kInput) graph.inputs.push_back(read_port(f.bytes()));
    if (number == kOutput) graph.outputs.push_back(read_port(f.bytes()));
    if (number == kSparseInitializer) refuse("sparse initializers are not supported");
  }
  return graph;
}

void read_opset(std::string_view message, Opsets& opsets) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  std::string_view domain;
  int64_t version = 0;
  for (Field f(message); f.next();) {
    if (f.number() == kDomain) domain = plain_domain(f.bytes());
    if (f.number() == kVersion) version = f.integer();
  }
  opsets[domain] = version;
}

Function read_function(std::string_view message) {
  enum : uint8_t { kName = 1, kInput = 4, kOutput, kNode = 7, kOpset = 9, kDomain, kDefault, kOverload = 13 };
  Function function;
  for (Field f(message); f.next();) {
    const uint32_t number = f.number();
    if (number == kName) function.name = f.bytes();
    if (number == kInput) function.graph.inputs.push_back({f.bytes()});
    if (number == kOutput) function.graph.outputs.push_back({f.bytes()});
    if (number == kNode) function.graph.nodes.push_back(read_node(f.bytes(), 0));
    if (number == kOpset) read_opset(f.bytes(), function.opsets);
    if (number == kDomain) function.domain = plain_domain(f.bytes());
    if (number == kDefault) function.defaults.push_back(read_attribute(f.bytes(), 0));
    if (number == kOverload) function.overload = f.bytes();
  }
  return function;
}

}  // namespace

std::string StoredNode::target() const { return domain.empty() ? std::string(op) : cat(domain, '.', op); }

Model read_model(Bytes file) {
  enum : uint8_t { kGraph = 7, kOpset = 8, kFunction = 25 };
  if (file.size() > UINT32_MAX) refuse("an ONNX file may hold up to 4 GiB itself; save its weights as external data");
  return decoding([&] {
    Model model;
    for (Field f({reinterpret_cast<const char*>(file.data()), file.size()}); f.next();) {
      if (f.number() == kGraph) model.graph = read_graph(f.bytes(), 0);
      if (f.number() == kOpset) read_opset(f.bytes(), model.opsets);
      if (f.number() == kFunction) model.functions.push_back(read_function(f.bytes()));
    }
    XG_REQUIRE(!model.graph.outputs.empty(), "the ONNX file holds no graph with an output; it may be cut short");
    XG_REQUIRE(!model.opsets.empty(), "the ONNX file names no opset; it may be cut short");
    return model;
  });
}

std::vector<std::byte> read_listed_elements(const StoredTensor& tensor, size_t width) {
  static_assert(std::endian::native == std::endian::little);
  return decoding([&] {
    std::vector<std::byte> bytes;
    const auto append = [&](auto number) {
      XG_REQUIRE(width <= sizeof(number), "its numbers are not of its type");
      bytes.resize(bytes.size() + width);
      std::memcpy(&bytes[bytes.size() - width], &number, width);
    };
    for (Field f(tensor.message); f.next();) {
      if (f.number() == kFloats) f.each_float(append);
      if (f.number() == kDoubles) f.each_double(append);
      if (f.number() == kInt32s || f.number() == kInt64s) f.each_integer(append);
    }
    return bytes;
  });
}

}  // namespace xg::importers::onnx
