#include "graph/reference/streaming.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/axis_flow.h"
#include "graph/reference/interpreter.h"

namespace xg::graph {
namespace {

// The reference computes in doubles, and at this size those stay in the cache.
constexpr int64_t kSlabElements = 1 << 14;
constexpr int kMostDepth = 64;

int slab_axis(Value value) {
  return static_cast<int>(std::ranges::find_if(value->shape, [](const Size& size) { return size != 1; }) -
                          value->shape.begin());
}

class Slabs {
 public:
  void take_all(Value value, int depth, const std::function<void(const Tensor& slab)>& take) {
    const int axis = slab_axis(value);
    const int64_t size = value->shape[axis].value();
    const int64_t rows = std::max<int64_t>(kSlabElements / (element_count(value->shape).value() / size), 1);
    for (start_ = 0; start_ < size; start_ += rows) {
      length_ = std::min(rows, size - start_);
      parts_.clear();
      take(part(value, axis, depth).dense());
    }
  }

 private:
  const Tensor& whole(Value value, int depth) {
    const auto found = wholes_.find(value);
    return found != wholes_.end() ? found->second : wholes_[value] = assembled(value, depth + 1);
  }

  // Arithmetic is done on 64-bit numbers, so a large result of it is put together from slabs of its own.
  Tensor assembled(Value value, int depth) {
    const int64_t elements = element_count(value->shape).value();
    if (elements <= kSlabElements || value->inputs.empty() || depth >= kMostDepth) return evaluate_constant(value);
    if (value->is_view() || !operand_axes(*value, slab_axis(value))) {
      std::vector<Tensor> operands;
      for (const Value input : value->inputs) operands.push_back(assembled(input, depth + 1));
      return compute(*value, operands);
    }
    std::vector<std::byte> bytes;
    bytes.reserve(elements * size_of(value->dtype));
    Slabs().take_all(value, depth,
                     [&](const Tensor& slab) { bytes.insert(bytes.end(), slab.bytes().begin(), slab.bytes().end()); });
    return Tensor::from_bytes(value->dtype, static_sizes(value->shape), std::move(bytes));
  }

  Tensor part(Value value, int axis, int depth) {
    if (axis == kWholeOperand) return whole(value, depth);
    if (const auto found = parts_.find({value, axis}); found != parts_.end()) return found->second;
    const std::optional<Axes> axes = depth < kMostDepth ? operand_axes(*value, axis) : std::nullopt;
    if (!axes) {
      Tensor tensor = whole(value, depth);
      tensor.data += start_ * tensor.strides[axis] * static_cast<int64_t>(size_of(tensor.dtype));
      tensor.sizes[axis] = length_;
      return tensor;
    }
    std::vector<Tensor> operands;
    for (size_t i = 0; i < axes->size(); ++i) operands.push_back(part(value->input(i), (*axes)[i], depth + 1));
    Node node = *value;
    node.shape[axis] = length_;
    return parts_[{value, axis}] = compute(node, operands);
  }

  int64_t start_ = 0;
  int64_t length_ = 0;
  std::map<std::pair<Value, int>, Tensor> parts_;
  std::unordered_map<Value, Tensor> wholes_;
};

}  // namespace

void for_each_slab(Value constant, const std::function<void(const Tensor& slab)>& take) {
  if (element_count(constant->shape).value() <= kSlabElements) return take(evaluate_constant(constant).dense());
  Slabs().take_all(constant, 0, take);
}

}  // namespace xg::graph
