#pragma once

#include <string_view>

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

// An activation that an attribute names, as those of a recurrent layer do.
struct NamedActivation {
  std::string_view name;
  int parameters;
  double alpha;
  double beta;
  Value (*function)(const Builder& b, Value x, double alpha, double beta);

  Value operator()(const Builder& b, Value x) const { return function(b, x, alpha, beta); }
};

// With its default parameters. Refuses a name that is unknown.
NamedActivation named_activation(std::string_view name);

}  // namespace xg::importers::onnx
