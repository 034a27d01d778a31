#pragma once

#include "base/error.h"
#include "graph/reference/interpreter.h"
#include "lowering/calibration/graph_runner.h"
#include "lowering/calibration/quantization.h"
#include "lowering/stages.h"
#include "test/support/graph_test.h"

namespace xg::tools {

using namespace lowering;

// Builds float models with named modules, and calls for them.
class ModelTest : public testing::GraphTest {
 protected:
  void in_module(const std::string& path, const std::string& target = "") {
    graph().set_origin(
        {.node = cat("node_", graph().id_limit()), .target = target, .module = path, .source = "model.py:7"});
  }

  graph::Value dense(const std::string& path, graph::Value x, int64_t outputs) {
    in_module(path);
    return linear(x, weights({outputs, x->shape.back().value()}, -0.2, 0.2), weights({outputs}, -0.2, 0.2));
  }

  graph::Value conv(const std::string& path, graph::Value x, int64_t outputs, int64_t groups = 1) {
    in_module(path);
    return make(graph::Conv{{.size = {3, 3}, .before = {1, 1}, .after = {1, 1}}, groups},
                {x, weights({outputs, 3, 3, x->shape[3].value() / groups}, -0.3, 0.3), weights({outputs}, -0.2, 0.2)});
  }

  graph::Value embedding(const std::string& path, graph::Value table, graph::Value tokens) {
    in_module(path, "aten.embedding.default");
    return take(table, 0, tokens);
  }

  graph::Value relu(graph::Value x) const { return clamp(x, 0, HUGE_VAL); }

  // At the example sizes. Floats lie within [-1, 1], and integers within [0, 7].
  CallSource draw_calls(size_t count) {
    std::vector<Call> calls(count);
    for (Call& call : calls) {
      for (const graph::Port& port : graph().inputs) {
        graph::Dims sizes;
        for (const graph::Size& size : port.value->shape) sizes.push_back(size.example());
        const bool floats = is_float(port.value->dtype);
        call.push_back(graph::evaluate_constant(weights(sizes, floats ? -1 : 0, floats ? 1 : 7, port.value->dtype)));
      }
    }
    return {count, [calls](size_t index, const std::vector<graph::Port>&) { return calls[index]; }};
  }
};

}  // namespace xg::tools
