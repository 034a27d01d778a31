#pragma once

// Makes an operator test a few lines: build a graph, and check() runs it through every pass and on the runtime,
// comparing each with the reference interpreter.
//
//   TEST_F(Products, Linear) {
//     check({linear(random({2, dim("tokens"), 8}), weights({5, 8}))});
//     EXPECT_EQ(steps(), "XNNFullyConnected");
//   }

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "lowering/lower.h"
#include "runtime/session/session.h"

namespace xg::testing {

struct CheckOptions {
  double tolerance = 2e-5;  // Of each element, as a share of the largest in its output.
  double step = 0;          // What a quantized result may be off by, besides.
  bool fully_delegated = false;
};

struct GraphHolder {
  graph::Graph held_graph;
};

class GraphTester : private GraphHolder, public graph::Builder {
 public:
  explicit GraphTester(uint32_t seed = 1) : Builder(held_graph), seed_(seed), engine_(seed) {}

  // check() tries the example, then the least, the most and the example again, on one session.
  graph::Size dim(const std::string& name, int64_t min = 1, int64_t max = 11, int64_t example = 4);
  // A new input, and a constant, of evenly spread numbers.
  graph::Value random(const graph::Shape& shape, double low = -1, double high = 1, DType dtype = DType::kF32);
  graph::Value weights(const graph::Dims& sizes, double low = -1, double high = 1, DType dtype = DType::kF32);
  graph::Value numbers(const graph::Dims& sizes, const std::vector<double>& values, DType dtype = DType::kF32) const;
  graph::Value state(const std::string& name, const graph::Dims& sizes, double fill = 0,
                     DType dtype = DType::kF32) const;
  int64_t pick(int64_t lowest, int64_t highest);

  void check(const graph::Values& outputs, const CheckOptions& options = {});
  // The message with which lowering refuses, or nothing.
  std::string refusal(const graph::Values& outputs, bool fully_delegated = true);

  // After check(): each step's XNNGraph nodes joined by "+", or its kernel, with spaces between.
  const std::string& steps() const { return steps_; }
  // How many live nodes have this op_name().
  size_t count(std::string_view name) const;
  runtime::Session& session() const { return *session_; }
  uint64_t data_bytes() const { return session_->model().data().size(); }
  Result<std::vector<graph::Tensor>> run(const lowering::Call& call) const;

 private:
  graph::Tensor draw(const graph::Dims& sizes, double low, double high, DType dtype);
  std::vector<lowering::Call> draw_calls();

  uint32_t seed_;
  std::mt19937 engine_;
  std::vector<graph::Size> symbols_;
  std::vector<std::pair<double, double>> ranges_;  // By input.
  std::unique_ptr<runtime::Session> session_;
  std::string steps_;
};

class GraphTest : public ::testing::Test, public GraphTester {};

::testing::AssertionResult is_close(const graph::Tensor& got, const graph::Tensor& want,
                                    const CheckOptions& options = {});

}  // namespace xg::testing
