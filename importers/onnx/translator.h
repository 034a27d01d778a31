#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "importers/onnx/call.h"
#include "importers/onnx/order.h"

namespace xg::importers::onnx {

// Runs the converters over a model's nodes, inlining its functions.
class Translator {
 public:
  Translator(Context& context, const Model& model);

  // The outputs of the main graph, from a datum for each of its inputs. Throws, listing every node that it cannot take.
  Data run(const Data& inputs);

 private:
  struct Scope {
    const Scope* outer;  // A subgraph sees the names around it, and a function does not.
    const Opsets& opsets;
    const Attributes& caller;  // The attributes of the node whose function this is.
    int depth;
    std::unordered_map<std::string_view, Datum> names = {};
  };

  Data run(const StoredGraph& graph, const Data& inputs, Scope scope);
  Datum find(const Scope& scope, std::string_view name) const;
  Data translate(const StoredNode& node, const Scope& scope, const Order& order);
  Data inlined(const Function& function, const Data& inputs, Attributes attributes, const Scope& scope);

  Context& context_;
  const Model& model_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Function*> functions_;
  std::unordered_map<const StoredGraph*, Order> orders_;
  size_t translated_ = 0;
};

}  // namespace xg::importers::onnx
