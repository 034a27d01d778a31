#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

int64_t product(const Dims& sizes, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis) count *= sizes[axis];
  return count;
}

// Joins dense parts along an axis.
Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  Dims sizes = parts[0].sizes;
  sizes[axis] = 0;
  std::vector<Tensor> dense;
  for (const Tensor& part : parts) {
    sizes[axis] += part.sizes[axis];
    dense.push_back(part.dense());
  }
  const int64_t rows = product(sizes, 0, axis);
  std::vector<std::byte> bytes;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : dense) {
      const size_t length = part.bytes().size() / rows;
      const Bytes piece = part.bytes().subspan(row * length, length);
      bytes.insert(bytes.end(), piece.begin(), piece.end());
    }
  }
  return Tensor::from_bytes(parts[0].dtype, sizes, std::move(bytes));
}

// For each element of `index`, in row-major order, the offset in `strides` that it names.
std::vector<int64_t> indexed_offsets(const Tensor& index, int axis, int64_t limit, const Dims& strides) {
  std::vector<int64_t> offsets = index.integers();
  Dims position(index.rank(), 0);
  for (int64_t& offset : offsets) {
    if (offset < 0 || offset >= limit) fail(Code::kInvalidArgument, "index ", offset, " is outside [0, ", limit, ")");
    offset *= strides[axis];
    for (int other = 0; other < index.rank(); ++other) offset += other == axis ? 0 : position[other] * strides[other];
    for (int carry = index.rank() - 1; carry >= 0 && ++position[carry] == index.sizes[carry]; --carry)
      position[carry] = 0;
  }
  return offsets;
}

}  // namespace

int64_t Call::elements() const { return product(sizes, 0, sizes.size()); }

std::vector<double> Call::vector_or(size_t index, int64_t length, double fallback) const {
  return index < operands.size() ? operands[index].floats() : std::vector<double>(length, fallback);
}

Tensor broadcast_to(Tensor tensor, const Dims& sizes) {
  tensor.sizes.resize(sizes.size(), 1);
  tensor.strides.resize(sizes.size(), 0);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (tensor.sizes[axis] == sizes[axis]) continue;
    if (tensor.sizes[axis] != 1) fail(Code::kInvalidArgument, "shape ", tensor.sizes, " does not broadcast to ", sizes);
    tensor.strides[axis] = 0;
  }
  tensor.sizes = sizes;
  return tensor;
}

Tensor permute(Tensor tensor, const Axes& order) {
  tensor.sizes = permuted(tensor.sizes, order);
  tensor.strides = permuted(tensor.strides, order);
  return tensor;
}

Axes axes_last(int rank, const Axes& axes) {
  Axes order = identity_order(rank);
  std::stable_partition(order.begin(), order.end(),
                        [&](int axis) { return std::count(axes.begin(), axes.end(), axis) == 0; });
  return order;
}

Tensor unpermuted(Tensor values, const Dims& sizes, const Axes& order) {
  values.sizes = permuted(sizes, order);
  values.strides = dense_strides(values.sizes);
  return permute(std::move(values), inverse_order(order));
}

Tensor run(const Constant& op, const Call& /*call*/) { return op.tensor; }

Tensor run(const SizeValue& op, const Call& call) { return call.result(std::vector{op.size.evaluate(call.bindings)}); }

Tensor run(const Iota& /*op*/, const Call& call) {
  std::vector<int64_t> values(call.sizes[0]);
  std::iota(values.begin(), values.end(), 0);
  return call.result(values);
}

Tensor run(const Reshape& /*op*/, const Call& call) {
  Tensor tensor = call[0].dense();
  if (tensor.elements() != call.elements())
    fail(Code::kInvalidArgument, "cannot reshape ", tensor.sizes, " to ", call.sizes);
  tensor.sizes = call.sizes;
  tensor.strides = dense_strides(call.sizes);
  return tensor;
}

Tensor run(const Permute& op, const Call& call) { return permute(call[0], op.order); }

Tensor run(const Slice& op, const Call& call) {
  Tensor tensor = call[0];
  tensor.sizes = call.sizes;
  if (call.elements() == 0) return tensor;
  tensor.data +=
      op.start.evaluate(call.bindings) * tensor.strides[op.axis] * static_cast<int64_t>(size_of(tensor.dtype));
  if (call.sizes[op.axis] > 1) tensor.strides[op.axis] *= op.step;
  return tensor;
}

Tensor run(const Broadcast& /*op*/, const Call& call) { return broadcast_to(call[0], call.sizes); }

Tensor run(const Unfold& op, const Call& call) {
  Tensor tensor = call[0];
  tensor.sizes = call.sizes;
  tensor.strides.push_back(call.sizes.back() > 1 ? tensor.strides[op.axis] * op.dilation : 0);
  if (call.sizes[op.axis] > 1) tensor.strides[op.axis] *= op.step;
  return tensor;
}

Tensor run(const Concat& op, const Call& call) { return concatenate(call.operands, op.axis); }

Tensor run(const Pad& op, const Call& call) {
  Tensor tensor = call[0];
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const auto filler = [&](const Size& amount) {
      Dims sizes = tensor.sizes;
      sizes[axis] = amount.evaluate(call.bindings);
      return broadcast_to(call[1], sizes);
    };
    if (tensor.sizes[axis] != call.sizes[axis])
      tensor = concatenate({filler(op.before[axis]), tensor, filler(op.after[axis])}, axis);
  }
  return tensor;
}

Tensor run(const Gather& op, const Call& call) {
  Dims data_sizes = call.sizes;
  data_sizes[op.axis] = call[0].sizes[op.axis];
  const Tensor data = broadcast_to(call[0], data_sizes);
  const auto width = static_cast<int64_t>(size_of(call.dtype));
  std::vector<std::byte> bytes;
  for (const int64_t offset :
       indexed_offsets(broadcast_to(call[1], call.sizes), op.axis, data_sizes[op.axis], data.strides)) {
    bytes.insert(bytes.end(), data.data + offset * width, data.data + (offset + 1) * width);
  }
  return Tensor::from_bytes(call.dtype, call.sizes, std::move(bytes));
}

Tensor run(const Scatter& op, const Call& call) {
  constexpr std::array kCombine = {Fn::kAdd, Fn::kMultiply, Fn::kMinimum, Fn::kMaximum};
  Dims written = call.sizes;
  written[op.axis] = call[1].sizes[op.axis];
  const auto offsets =
      indexed_offsets(broadcast_to(call[1], written), op.axis, call.sizes[op.axis], dense_strides(call.sizes));
  return with_numbers(call.dtype, [&](auto read) {
    auto values = read(call[0]);
    const auto updates = read(broadcast_to(call[2], written));
    for (size_t i = 0; i < offsets.size(); ++i) {
      auto& value = values[offsets[i]];
      value = op.mode == ScatterMode::kReplace
                  ? updates[i]
                  : apply(kCombine.at(static_cast<size_t>(op.mode) - 1), value, updates[i]);
    }
    return call.result(values);
  });
}

}  // namespace xg::graph::reference
