#include "importers/pt2/archive/program.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "importers/pt2/archive/call_structure.h"
#include "importers/pt2/archive/node_metadata.h"
#include "importers/pt2/expression.h"

namespace xg::importers::pt2 {
namespace {

constexpr int64_t kSchemaMajor = 8;
constexpr int64_t kStridedLayout = 7;
constexpr int64_t kHalf = 6;
constexpr int64_t kComplexHalf = 9;
constexpr int64_t kComplexDouble = 11;

int64_t integer_or_bool(const Json& json) { return json.is<bool>() ? int64_t{json.boolean()} : json.integer(); }

SavedSize read_size(const Json& json) {
  const auto& [variant, value] = json.only_field();
  if (variant != "as_expr") return {integer_or_bool(value), ""};
  const Json* hint = value.find("hint");
  return {hint != nullptr ? integer_or_bool(hint->only_field().second) : 0, value["expr_str"].text()};
}

bool lacks_example(const Json& size) {
  const auto& [variant, value] = size.only_field();
  return variant == "as_expr" && value.find("hint") == nullptr;
}

// Whether a reshape copies is told from the example's sizes and strides, of which one from data has none.
int64_t invented_example(const SavedSize& size) {
  constexpr int64_t kEverySymbol = 60;
  const Scope scope{[](const std::string&) { return kEverySymbol; }, [](const LeafPath&, int64_t) { return 0; }};
  const Result<graph::Size> value = catching([&] { return parse_expression(size.expression, scope); });
  return value.ok() ? value->value() : size.example;
}

ExportedGraph read_graph(const Json& json);
Argument read_argument(const Json& json);

// The payload of the variant "as_<type>". The variants for lists hold the same payloads.
Argument read_payload(std::string_view type, const Json& json) {
  if (type == "none") return {};
  if (type == "bool") return {.kind = Argument::Kind::kBool, .integer = json.boolean()};
  if (type == "int" || type == "scalar_type" || type == "layout" || type == "memory_format") {
    return {.kind = Argument::Kind::kInteger, .integer = json.integer()};
  }
  if (type == "float") return {.kind = Argument::Kind::kFloat, .real = json.real()};
  if (type == "complex") {
    return {.kind = Argument::Kind::kComplex,
            .items = {read_payload("float", json["real"]), read_payload("float", json["imag"])}};
  }
  if (type == "string" || type == "operator") return {.kind = Argument::Kind::kText, .text = json.text()};
  if (type == "device") return {.kind = Argument::Kind::kText, .text = json["type"].text()};
  if (type == "tensor") return {.kind = Argument::Kind::kTensor, .text = json["name"].text()};
  if (type == "name") return {.kind = Argument::Kind::kNumber, .text = json.text()};
  if (type == "sym_int" || type == "sym_float" || type == "sym_bool" || type == "optional_tensor") {
    return read_argument(json);
  }
  if (type == "graph")
    return {.kind = Argument::Kind::kGraph, .graph = std::make_shared<ExportedGraph>(read_graph(json["graph"]))};
  if (!type.ends_with('s') || !json.is<Json::Array>())
    return {.kind = Argument::Kind::kUnsupported, .text = std::string(type)};

  std::string_view item_type = type.substr(0, type.size() - 1);
  if (type == "int_lists") item_type = "ints";
  if (type == "float_lists") item_type = "floats";
  if (type == "nested_tensors") item_type = "tensors";
  Argument list{.kind = Argument::Kind::kList};
  list.items.reserve(json.items().size());
  for (const Json& item : json.items()) list.items.push_back(read_payload(item_type, item));
  return list;
}

Argument read_argument(const Json& json) {
  const auto& [variant, payload] = json.only_field();
  XG_REQUIRE(variant.starts_with("as_"), "the export's JSON is damaged: \"", variant, "\" is no kind of argument");
  return read_payload(std::string_view(variant).substr(3), payload);
}

void flatten_into(std::vector<Argument>& leaves, Argument argument) {
  if (argument.kind != Argument::Kind::kList) return leaves.push_back(std::move(argument));
  for (Argument& item : argument.items) flatten_into(leaves, std::move(item));
}

void mark_used(ExportedGraph& graph, const Argument& argument) {
  if (argument.is_named()) graph.used.insert(argument.text);
  for (const Argument& item : argument.items) mark_used(graph, item);
}

std::string text_or_empty(const Json* object, std::string_view key) {
  const Json* field = object != nullptr ? object->find(key) : nullptr;
  return field != nullptr ? field->text() : "";
}

ExportedNode read_node(const Json& json) {
  ExportedNode node;
  for (const Json& input : json["inputs"].items()) {
    node.inputs.push_back({input["name"].text(), read_argument(input["arg"])});
  }
  for (const Json& output : json["outputs"].items()) flatten_into(node.outputs, read_argument(output));

  constexpr std::string_view kPrefix = "torch.ops.";
  const std::string& target = json["target"].text();
  const Json* metadata = json.find("metadata");
  node.origin = {text_or_empty(&json, "name"), target.substr(target.starts_with(kPrefix) ? kPrefix.size() : 0),
                 text_or_empty(metadata, "nn_module_stack"), text_or_empty(metadata, "stack_trace")};
  // Nodes run in order here, so the tokens that order their effects are dropped.
  if (node.origin.target == "higher_order.with_effects" && node.inputs.size() >= 2 && !node.outputs.empty()) {
    const std::string& inner = node.inputs[1].value.text;
    node.origin.target = inner.substr(inner.starts_with(kPrefix) ? kPrefix.size() : 0);
    node.inputs.erase(node.inputs.begin(), node.inputs.begin() + 2);
    node.outputs.erase(node.outputs.begin());
  }
  if (node.origin.node.empty() && !node.outputs.empty()) node.origin.node = node.outputs.front().text;
  return node;
}

ExportedGraph read_graph(const Json& json) {
  ExportedGraph graph;
  for (const Json& input : json["inputs"].items()) graph.inputs.push_back(read_argument(input));
  for (const Json& output : json["outputs"].items()) {
    mark_used(graph, graph.outputs.emplace_back(read_argument(output)));
  }
  graph.nodes.reserve(json["nodes"].items().size());
  for (const Json& node : json["nodes"].items()) {
    for (const NamedArgument& input : graph.nodes.emplace_back(read_node(node)).inputs) mark_used(graph, input.value);
  }
  for (const auto& [name, meta] : json["tensor_values"].fields())
    graph.tensors.emplace(name, TensorMeta::from_json(meta));
  for (const char* table : {"sym_int_values", "sym_bool_values"}) {
    for (const auto& [name, size] : json[table].fields()) graph.integers.emplace(name, read_size(size));
  }
  return graph;
}

Role read_role(const Json& json) {
  const auto& [variant, spec] = json.only_field();
  if (variant == "user_input" || variant == "user_output") return {Role::Kind::kUser, ""};
  if (variant == "constant_input") return {Role::Kind::kLiteral, ""};
  if (variant == "user_input_mutation") return {Role::Kind::kUserMutation, spec["user_input_name"].text()};
  for (const char* key : {"parameter_name", "buffer_name", "tensor_constant_name"}) {
    const Json* name = spec.find(key);
    if (name != nullptr && !variant.starts_with("gradient"))
      return {Role::Kind::kWeight, name->text(), variant == "parameter"};
  }
  if (variant == "custom_obj") refuse("the program uses a script object; export a model made of tensors only");
  refuse("the program's signature has a \"", variant, "\"; export the model for inference, without a backward pass");
}

std::vector<Role> read_roles(const Json& specs, std::vector<Argument>& arguments) {
  XG_REQUIRE(specs.items().size() == arguments.size(), "the export's signature does not fit its graph");
  std::vector<Role> roles;
  for (const Json& spec : specs.items()) {
    if (spec.only_field().first == "token") {
      arguments.erase(arguments.begin() + std::ssize(roles));
    } else {
      roles.push_back(read_role(spec));
    }
  }
  return roles;
}

}  // namespace

DType dtype_from_code(int64_t code) {
  using enum DType;
  constexpr DType kFirst[] = {kU8, kI8, kI16, kI32, kI64, kF16, kF32, kF64};
  if (code >= 1 && code <= 8) return kFirst[code - 1];
  if (code == 12) return kBool;
  if (code == 13) return kBF16;
  if (code >= kComplexHalf && code <= kComplexDouble) refuse("a complex dtype is not supported here");
  if (code >= 29 && code <= 33) refuse("float8 tensors are not supported; quantize to int8 or int4 instead");
  if (code == 28 || code == 34 || code == 35) refuse("uint16, uint32 and uint64 tensors are not supported");
  refuse("scalar type ", code, " is not supported");
}

TensorMeta TensorMeta::from_json(const Json& json) {
  TensorMeta meta{.dtype_code = json["dtype"].integer(), .is_strided = json["layout"].integer() == kStridedLayout};
  if (meta.dtype_code >= kComplexHalf && meta.dtype_code <= kComplexDouble) {
    meta.is_complex = true;
    meta.dtype_code -= kComplexHalf - kHalf;
  }
  const bool is_from_data = std::ranges::any_of(json["sizes"].items(), lacks_example);
  const auto read = [&](const Json& field) {
    SavedSize size = read_size(field);
    if (is_from_data && !size.expression.empty()) size.example = invented_example(size);
    return size;
  };
  const auto example = [&](const Json& field) {
    const SavedSize size = read(field);
    meta.has_static_layout = meta.has_static_layout && size.expression.empty();
    return size.example;
  };
  for (const Json& size : json["sizes"].items()) meta.sizes.push_back(read(size));
  for (const Json& stride : json["strides"].items()) meta.strides.push_back(example(stride));
  meta.offset = example(json["storage_offset"]);
  if (meta.sizes.size() > kMaxRank)
    refuse("a tensor has ", meta.sizes.size(), " axes; at most ", kMaxRank, " can be used");
  XG_REQUIRE(!meta.is_strided || meta.strides.size() == meta.sizes.size(),
             "a tensor's sizes and strides do not pair up");
  return meta;
}

DType TensorMeta::dtype() const {
  if (!is_strided) refuse("sparse and mkldnn tensors are not supported; call to_dense() before exporting");
  return dtype_from_code(dtype_code);
}

graph::Dims TensorMeta::example_sizes() const {
  graph::Dims dims;
  for (const SavedSize& size : sizes) dims.push_back(size.example);
  return dims;
}

const TensorMeta& ExportedGraph::meta(const std::string& name) const {
  const auto found = tensors.find(name);
  XG_REQUIRE(found != tensors.end(), "the export does not describe the tensor ", name);
  return found->second;
}

Program Program::parse(std::string_view text) {
  const Json json = Json::parse(text, "the exported program", condense_metadata);
  if (const int64_t major = json["schema_version"]["major"].integer(); major != kSchemaMajor) {
    const Json* version = json.find("torch_version");
    refuse("the export", version != nullptr ? cat(", from PyTorch ", printable(version->text()), ",") : "",
           " has schema version ", major, ", and only version ", kSchemaMajor,
           " can be read; export it again with PyTorch 2.9 to 2.14");
  }
  const Json& module = json["graph_module"];
  Program program{.graph = read_graph(module["graph"])};
  program.input_roles = read_roles(module["signature"]["input_specs"], program.graph.inputs);
  program.output_roles = read_roles(module["signature"]["output_specs"], program.graph.outputs);
  program.input_paths = argument_paths(module);
  program.output_paths = result_paths(module);
  for (const auto& [expression, bounds] : json["range_constraints"].fields()) {
    Range& range = program.ranges.emplace_back(Range{expression});
    if (const Json* min = bounds.find("min_val")) range.min = min->integer();
    if (const Json* max = bounds.find("max_val")) range.max = max->integer();
  }
  if (const Json* verifiers = json.find("verifiers")) {
    program.is_decomposed =
        std::ranges::any_of(verifiers->items(), [](const Json& name) { return name.text() != "TRAINING"; });
  }
  if (const Json* guards = json.find("guards_code")) {
    for (const Json& guard : guards->items()) program.guards.push_back(guard.text());
  }
  return program;
}

}  // namespace xg::importers::pt2
