#pragma once

// What the C API hands out for a model. Tools that look inside one start here.

#include <xnngraph/xnngraph.h>

#include <vector>

#include "runtime/model/model.h"

struct xnng_model {
  struct Port {
    xnng_port port{};
    std::vector<int64_t> min, max, example;
    std::vector<const char*> texts;
  };

  struct Method {
    xnng_method method{};
    std::vector<Port> ports;  // The inputs, and then the outputs.
    std::vector<const xnng_port*> pointers;
  };

  xg::runtime::Model::Handle model;
  std::vector<Method> methods;
};
