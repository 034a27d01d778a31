#include "importers/onnx/importer.h"

#include <algorithm>

#include "formats/byte_cursor.h"
#include "importers/foreign_files.h"
#include "importers/onnx/input_sizes.h"
#include "importers/onnx/translator.h"

namespace xg::importers {
namespace onnx {
namespace {

// A model starts with its IR version, and then a producer's name, a domain, a description or the graph.
bool starts_as_model(std::string_view head) {
  constexpr std::string_view kNextFields = "\x12\x1A\x22\x28\x32\x3A\x42";
  return head.size() > 2 && head[0] == '\x08' && head[1] > 0 && kNextFields.find(head[2]) != std::string_view::npos;
}

// Whether the model has int8 weights, beside which XNNPACK takes only int8 activations.
bool has_signed_weights(const StoredGraph& graph) {
  const auto is_signed = [](const StoredTensor& tensor) { return tensor.type == Type::kI8 && tensor.sizes.size() > 1; };
  const auto holds_one = [&](const Attribute& attribute) { return std::ranges::any_of(attribute.tensors, is_signed); };
  return std::ranges::any_of(graph.initializers, is_signed) ||
         std::ranges::any_of(graph.nodes,
                             [&](const StoredNode& node) { return std::ranges::any_of(node.attributes, holds_one); });
}

DType port_dtype(Type type) {
  if (type_info(type).is_narrow()) refuse("the type ", type_name(type), " is not supported here");
  return type_info(type).stored;
}

graph::Graph build(const Model& model, Weights& weights, const InputSizes& sizes) {
  graph::Graph graph;
  graph.examples_are_guesses = true;
  const Builder b(graph);
  Data inputs;
  for (const StoredPort& port : model.graph.inputs) {
    Datum& input = inputs.emplace_back();
    if (!sizes.is_input(port.name)) continue;
    graph.set_origin({.node = std::string(port.name)});
    input = within(cat("the input ", port.name), [&] {
      const Value value = b.input(std::string(port.name), port_dtype(port.type), sizes.shape(port.name));
      return typed(b.cast(value, type_info(port.type).computed), port.type);
    });
  }
  Context context = {graph, weights, Symbolic(graph), IntegerProducts(graph, has_signed_weights(model.graph))};
  const Data outputs = Translator(context, model).run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const StoredPort& port = model.graph.outputs[i];
    std::string name(port.name);
    while (std::ranges::count(graph.outputs, name, &graph::Port::name) > 0) name += cat('_', i);
    graph.set_origin({.node = name});
    b.output(name, within(cat("the output ", name), [&] {
               if (outputs[i].kind != Datum::Kind::kTensor) refuse("it is not a tensor");
               const Type type = port.type != Type::kUndefined ? port.type : outputs[i].type;
               XG_REQUIRE(type_info(type).computed == outputs[i].value->dtype, "it is declared as ", type_name(type),
                          ", but is ", type_name(outputs[i].type));
               return b.cast(outputs[i].value, port_dtype(type));
             }));
  }
  graph.examples_are_guesses = false;
  return graph;
}

}  // namespace
}  // namespace onnx

bool is_onnx(const std::string& path, Bytes file) {
  if (path.ends_with(".onnx")) return !formats::ZipArchive::looks_like_zip(file);
  const bool is_model = onnx::starts_as_model(formats::as_text(file));
  // The wrong exporter may have written it, and the two differ in their inputs' names, their sizes and their state.
  if (is_model && path.ends_with(".pt2")) {
    fail(Code::kInvalidModel, path,
         ": this is not a .pt2 archive, but an ONNX model; to lower it as one, name it .onnx");
  }
  return is_model;
}

graph::Graph import_onnx(const std::string& path, const formats::SharedBytes& file,
                         std::span<const std::string> sizes) {
  if (!onnx::starts_as_model(formats::as_text(file.bytes))) {
    const std::optional<ForeignFile> other = foreign_file(file.bytes);
    if (other)
      fail(Code::kInvalidModel, "this is not an ONNX model but ", other->what, other->advice.empty() ? "" : "; ",
           other->advice);
  }
  const onnx::Model model = onnx::read_model(file.bytes);
  onnx::Weights weights(path, file);
  onnx::InputSizes input_sizes(model.graph, sizes);
  graph::Graph graph = onnx::build(model, weights, input_sizes);
  // A condition on sizes may choose between branches by its example, so new examples may bring new guards.
  constexpr int kMostRounds = 4;
  for (int round = 0; input_sizes.fit_examples(graph.guards); ++round) {
    if (round == kMostRounds) refuse("no input sizes were found that suit the model; give them with --size");
    graph = onnx::build(model, weights, input_sizes);
  }
  return graph;
}

}  // namespace xg::importers
