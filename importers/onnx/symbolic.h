#pragma once

// Exporters compute shapes with ordinary operators. This follows small tensors through the graph's ops element by
// element, so that what depends only on the inputs' sizes becomes a Size, and needs no step.

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "importers/onnx/datum.h"

namespace xg::importers::onnx {

class Symbolic {
 public:
  struct Element {
    std::optional<Size> top;  // The element is top / bottom, or unknown.
    int64_t bottom = 1;       // Above 1 only for a float.
    // Where an unknown one was computed, so that it is measured once however it is moved about.
    Value source = nullptr;
    int64_t index = 0;
  };
  using Elements = std::vector<Element>;

  explicit Symbolic(graph::Graph& graph) : b_(graph) {}

  // The elements of a small integer or bool tensor, if all follow from sizes.
  std::optional<Shape> known(Value x);

  // The same, measuring those that depend on data. They must not be negative.
  Shape sizes(Value x, const Size& most = INT64_MAX);

  // An equal value, which is a constant or made of sizes if it can be.
  Value simplest(Value x);

 private:
  const Elements& elements(Value x, int depth = 0);
  Elements follow(Value x, int depth);
  Elements moved(Value x, int depth);
  Elements computed(Value x, int depth);

  Builder b_;
  std::unordered_map<Value, Elements> followed_;
};

// A rank-1 int64.
Value vector_of(const Builder& b, const Shape& sizes);

}  // namespace xg::importers::onnx
