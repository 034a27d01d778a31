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

class Slabs {
 public:
  Tensor compute_slab(Value value, int axis, int64_t start, int64_t length) {
    start_ = start;
    length_ = length;
    parts_.clear();
    return part(value, axis, 0);
  }

 private:
  const Tensor& whole(Value value) {
    const auto found = wholes_.find(value);
    return found != wholes_.end() ? found->second : wholes_[value] = evaluate_constant(value);
  }

  Tensor part(Value value, int axis, int depth) {
    if (axis == kWholeOperand) return whole(value);
    if (const auto found = parts_.find({value, axis}); found != parts_.end()) return found->second;
    const std::optional<Axes> axes = depth < kMostDepth ? operand_axes(*value, axis) : std::nullopt;
    if (!axes) {
      Tensor tensor = whole(value);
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
  const Dims sizes = static_sizes(constant->shape);
  const int64_t elements = element_count(constant->shape).value();
  if (elements <= kSlabElements) return take(evaluate_constant(constant).dense());
  const auto axis =
      static_cast<int>(std::ranges::find_if(sizes, [](int64_t size) { return size > 1; }) - sizes.begin());
  const int64_t rows = std::max<int64_t>(kSlabElements / (elements / sizes[axis]), 1);
  Slabs slabs;
  for (int64_t start = 0; start < sizes[axis]; start += rows) {
    take(slabs.compute_slab(constant, axis, start, std::min(rows, sizes[axis] - start)).dense());
  }
}

}  // namespace xg::graph
