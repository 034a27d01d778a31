#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/ops.h"

namespace xg::graph {

// Where in the export a node came from. Any part may be empty.
struct Origin {
  std::string node;    // "conv2d_3"
  std::string target;  // "aten.conv2d.default"
  std::string module;  // "encoder.layers.0.conv"
  std::string source;  // "model.py:41"

  // "conv2d_3 (aten.conv2d.default) in encoder.layers.0.conv at model.py:41"
  std::string text() const;
};

struct Node;
using Value = const Node*;
using Values = std::vector<Value>;

// An op applied to values, and the one value that results. Nodes never change: a pass makes new ones.
struct Node {
  uint32_t id = 0;  // Higher than those of its inputs.
  Op op;
  Values inputs;
  DType dtype = DType::kF32;
  Shape shape;
  const Origin* origin = nullptr;  // Never null in a graph.
  bool is_constant = false;        // Depends on no input, state or symbol, so it can be computed while lowering.
  uint32_t scope = 0;              // The body that it was built in; 1 for none, and 0 if any may compute it.

  int rank() const { return static_cast<int>(shape.size()); }
  Value input(size_t index) const { return inputs.at(index); }
  Value optional_input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  bool is(Fn fn) const { return is<Elementwise>() && as<Elementwise>()->fn == fn; }
  bool is_view() const { return is<Reshape>() || is<Permute>() || is<Slice>() || is<Broadcast>() || is<Unfold>(); }

  const Bodies& bodies() const;  // Of a Branch or a Loop.
  bool has_several_results() const { return is<Branch>() || is<Loop>() || is<Custom>(); }

  std::string op_name() const;  // "Conv", or for an elementwise node its function: "Add".
};

// How the integers of an input or output stand for real numbers.
struct PortQuantization {
  float scale;
  int32_t zero_point;
  QuantRange range;
  bool operator==(const PortQuantization&) const = default;
};

struct Port {
  std::string name;
  Value value;
  std::optional<PortQuantization> quantization = std::nullopt;
};

// `state`, a State node, holds `value` at the start of the next call.
struct StateUpdate {
  Value state;
  Value value;
};

// A condition on sizes, which holds when it is not 0.
struct Guard {
  Size condition;
  std::string text;
};

// What a Branch or a Loop runs: other roots among the nodes of the same graph. It has no state. It may use the symbols
// of whatever runs it, but no value of theirs that is not passed in, constants aside.
struct Body {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Values checks;
  std::vector<Guard> guards;

  Values live_nodes() const;
};

class OpenBody;

// A functional program. It owns every node made for it; the live ones are those that outputs, updates and checks reach.
class Graph {
 public:
  Graph();
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  std::vector<Port> inputs;  // Every symbol that is not measured is a * symbol + b on some axis of one.
  std::vector<Port> outputs;
  std::vector<StateUpdate> updates;
  Values checks;  // Check and Measure nodes. They come first and in this order, so a symbol is bound before its use.
  std::vector<Guard> guards;
  std::vector<std::string> notes;     // Where the result may differ from PyTorch's, for the user.
  bool examples_are_guesses = false;  // While it is set, a guard may fail at the example's sizes.

  // Checks the operands, throwing if they do not fit the op, and returns the result. That is an existing node if there
  // is an equal one, and may be a simpler one: a reshape of a reshape is one reshape, and one that changes nothing is
  // none.
  Value add(Op op, Values operands = {});

  // Nodes made from now on come from this origin.
  void set_origin(Origin origin);
  void set_origin(const Origin* origin) { origin_ = origin; }

  // Adds a guard, unless the ranges already prove the condition. Throws if it is known to fail for the example
  // inputs.
  void require(const Size& condition, const std::string& text);
  // Requires a == b, and returns the simpler. `what` names them in the error.
  Size unify(const Size& a, const Size& b, std::string_view what);

  void note(const std::string& text);  // Once for each text.

  // The live nodes, each after its inputs and soon before its first use. An update counts only if its state is read
  // or shared.
  Values live_nodes() const;

  // Every node's id is below this.
  size_t id_limit() const { return nodes_.size(); }

  // The innermost body that is being built, or null.
  OpenBody* open_body() const { return open_body_; }
  // A number that it has not given before.
  uint32_t next_serial() { return ++serial_; }

 private:
  friend class OpenBody;
  friend class OutsideBodies;
  friend class InsideBody;

  OpenBody* open_body_ = nullptr;
  int depth_ = 0;  // Of bodies, which the example inputs may never run.
  uint32_t serial_ = 1;
  std::deque<Node> nodes_;
  std::deque<Origin> origins_;
  const Origin* origin_ = nullptr;
  std::unordered_multimap<size_t, Value> by_hash_;
};

// The nodes that `roots` reach, each after its inputs.
Values topological_order(const Values& roots);

// One line for each live node.
std::string to_text(const Graph& graph);
std::string to_text(const Node& node);

}  // namespace xg::graph
