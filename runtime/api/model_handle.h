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

  xg::runtime::Model::Handle model;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};
