#pragma once

// Builds a method around XNNGraphs that someone else wrote. They hold no symbolic sizes, so we derive them.

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/dtype.h"
#include "base/status.h"
#include "schema/program/program_generated.h"
#include "schema/xnn/checked_graph.h"

namespace xg::schema {

class MethodBuilder;

// A number, or an entry of a builder's size table with its value at the example inputs.
struct Size {
  Size() = default;
  explicit Size(int64_t number) : example(number) {}

  int64_t example = 0;
  MethodBuilder* builder = nullptr;  // Null for a number.
  uint32_t index = 0;

  bool operator==(const Size&) const = default;
};

Size operator+(Size a, Size b);
Size operator*(Size a, Size b);
Size operator/(Size a, Size b);
Size broadcast(Size a, Size b);  // Of sizes that are not 0.

// A dense buffer.
struct Tensor {
  uint32_t buffer = 0;
  DType dtype = DType::kF32;
  std::vector<Size> shape;
};

class MethodBuilder {
 public:
  MethodBuilder() { method_.name = "forward"; }
  MethodBuilder(const MethodBuilder&) = delete;

  // With `limits`, each axis may have any size from 1 to its limit. Fails if the shape is negative or too large.
  Result<Tensor> add_input(const std::string& name, DType dtype, std::span<const int64_t> example,
                           std::span<const int64_t> limits = {});
  Tensor add_constant(DType dtype, std::vector<Size> shape, fb::Extent data);
  // Makes a step's result an output, with its own shape or another of as many elements.
  void add_output(const std::string& name, const Tensor& tensor);
  bool is_scratch(const Tensor& tensor) const;

  // Returns the outputs. The inputs are the graph's first arguments.
  Result<std::vector<Tensor>> add_delegate(const xnn::CheckedGraph& graph, fb::DelegateT delegate,
                                           std::span<const Tensor> inputs);
  // Axis i of the copy is axis order[i] of the tensor.
  Tensor add_permuted_copy(const Tensor& tensor, std::span<const size_t> order);
  Tensor add_cast(const Tensor& tensor, DType dtype);

  fb::ProgramT finish();

  Size combine(fb::SizeOp op, Size a, Size b, int64_t example);

 private:
  uint32_t intern(fb::SizeOp op, int64_t a, int64_t b);
  uint32_t index_of(Size size);
  std::vector<uint32_t> indices_of(std::span<const Size> sizes);
  Tensor add_buffer(fb::BufferKind kind, DType dtype, std::vector<Size> shape);
  std::unique_ptr<fb::OperandT> operand(const Tensor& tensor);
  std::unique_ptr<fb::PortT> port(const std::string& name, const Tensor& tensor);
  fb::StepT& add_step(std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void note_quantization(const Tensor& tensor, const xnn::Value& value);

  fb::MethodT method_;
  std::map<std::tuple<fb::SizeOp, int64_t, int64_t>, uint32_t> interned_;
  std::map<uint32_t, fb::QuantizationT> quantizations_;  // By buffer.
  std::map<uint32_t, uint32_t> copied_from_;
};

}  // namespace xg::schema
