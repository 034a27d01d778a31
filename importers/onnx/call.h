#pragma once

// One ONNX node, as its converter sees it: a Builder with the node's inputs and attributes.

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "importers/onnx/datum.h"
#include "importers/onnx/integer_products.h"
#include "importers/onnx/symbolic.h"
#include "importers/onnx/weights.h"

namespace xg::importers::onnx {

// What lasts for a whole model.
struct Context {
  graph::Graph& graph;
  Weights& weights;
  Symbolic symbolic;
  IntegerProducts integer_products;
};

// An attribute, which may be absent. A reader with no fallback requires it.
class Setting {
 public:
  Setting(std::string_view name, const Attribute* attribute) : name_(name), attribute_(attribute) {}

  bool given() const { return attribute_ != nullptr; }
  int64_t integer() const { return one(required().integers, "an integer"); }
  int64_t integer(int64_t fallback) const { return given() ? integer() : fallback; }
  int64_t count() const;  // From 1 to 2^31.
  int64_t count(int64_t fallback) const { return given() ? count() : fallback; }
  bool flag(bool fallback = false) const { return integer(fallback ? 1 : 0) != 0; }
  double real(double fallback) const { return given() ? one(attribute_->reals, "a float") : fallback; }
  int axis(int rank, int64_t fallback) const;
  Type type(Type fallback) const;
  Dims integers(const Dims& fallback = {}) const { return given() ? attribute_->integers : fallback; }
  std::vector<double> reals() const { return given() ? attribute_->reals : std::vector<double>(); }
  Names texts() const { return given() ? attribute_->texts : Names(); }
  // One of these texts, and the first by default.
  std::string_view choice(std::initializer_list<std::string_view> choices) const;
  const StoredTensor& tensor() const { return one(required().tensors, "a tensor"); }
  const StoredGraph& graph() const;

 private:
  const Attribute& required() const;
  template <typename T>
  const T& one(const std::vector<T>& items, std::string_view kind) const {
    XG_REQUIRE(items.size() == 1, "its attribute ", name_, " is not ", kind);
    return items[0];
  }

  std::string_view name_;
  const Attribute* attribute_;
};

using Attributes = std::map<std::string_view, const Attribute*>;
using RunGraph = std::function<Data(const StoredGraph& graph, const Data& inputs)>;

class Call : public Builder {
 public:
  struct Parts {
    int64_t opset;
    Data inputs;
    Attributes attributes;
    std::vector<bool> wanted;  // For each output.
    RunGraph run;
  };

  Call(Context& context, Parts parts) : Builder(context.graph), context_(context), parts_(std::move(parts)) {}

  Context& context() const { return context_; }
  int64_t opset() const { return parts_.opset; }
  Data run(const StoredGraph& subgraph, const Data& inputs) const { return parts_.run(subgraph, inputs); }

  size_t input_count() const { return parts_.inputs.size(); }
  size_t output_count() const { return parts_.wanted.size(); }
  bool wants(size_t output) const { return output < output_count() && parts_.wanted[output]; }

  bool has(size_t input) const { return input < input_count() && parts_.inputs[input].kind != Datum::Kind::kAbsent; }
  const Datum& datum(size_t input);  // Of any kind.
  Value stored(size_t input);        // A tensor of any type.
  Value at(size_t input);            // A tensor to compute on.
  Value at(size_t input, int rank);
  Value optional(size_t input) { return has(input) ? at(input) : nullptr; }
  Value scalar_at(size_t input) { return reshape(at(input), {}); }
  Values all();

  Setting operator[](std::string_view name);
  void ignore(std::initializer_list<std::string_view> names) { read_.insert(names); }
  void ignore_input(size_t input) { read_inputs_.insert(input); }
  // A rank-1 int64 that older opsets give as an attribute, and newer ones as an input; or null.
  Value listed(std::string_view name, size_t input);

  // The elements of a small integer tensor, if they are known while lowering.
  std::optional<Dims> fixed(Value x) const;
  // As sizes, which are measured at run time if need be.
  Shape sizes(Value x, const Size& most = INT64_MAX) const { return context_.symbolic.sizes(x, most); }
  Size size(Value x, const Size& most = INT64_MAX) const { return sizes(reshape(x, {}), most)[0]; }
  // Fails the call unless every element is true. What follows from sizes needs no step.
  void require_true(Value condition, const std::string& message) const;

  // With the type of the first input that is computed in its dtype, so that float16 stays float16.
  Datum like_inputs(Value result) const;
  // Refuses the attributes and inputs that nobody read.
  void finish() const;

 private:
  Context& context_;
  Parts parts_;
  std::set<std::string_view> read_;
  std::set<size_t> read_inputs_;
};

int wrap_axis(int64_t axis, int rank);
Axes wrap_axes(const Dims& axes, int rank);  // No two may be the same.

}  // namespace xg::importers::onnx
