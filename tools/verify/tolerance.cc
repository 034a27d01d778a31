#include "tools/verify/tolerance.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "base/text.h"
#include "graph/quantized.h"

namespace xg::tools {
namespace {

using namespace graph;
using Numbers = std::vector<double>;

constexpr int kTrials = 4;

// Leaves out what masks hold, which would hide any error.
double typical_magnitude(const Numbers& values) {
  constexpr double kMask = 1e8;
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    if (!(std::abs(value) < kMask)) continue;
    squares += value * value;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / count);
}

double relative_tolerance(DType dtype) {
  return dtype == DType::kBF16 ? 0x1p-7 : dtype == DType::kF16 ? 0x1p-10 : 1e-4;
}

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

Dims coordinates_of(int64_t index, const Dims& sizes) {
  Dims position(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis]) position[axis] = index % sizes[axis];
  return position;
}

}  // namespace

// That of a Quantize tips what lies near the middle between two steps.
double nudge_for(Value node) {
  if (node->is<Quantize>()) return static_parameters(node) ? 2e-3 : 1e-5;
  const bool only_moves = node->is_view() || node->is<Concat>() || node->is<Pad>() || node->is<Gather>();
  return only_moves || node->is<Dequantize>() || node->is<ChooseQParams>() ? 0 : 4e-6;
}

// Trials come in pairs that move each element opposite ways.
Tensor nudged(const Tensor& tensor, double share, int trial, uint32_t seed) {
  std::minstd_rand random(seed * kTrials + (trial + 1) / 2);
  Numbers values = tensor.floats();
  for (double& value : values) value *= (random() / 1024 + trial) % 2 == 0 ? 1 + share : 1 - share;
  return Tensor::from_floats(tensor.dtype, tensor.sizes, values);
}

std::optional<std::string> find_difference(const Tensor& got, bool is_quantized,
                                           const std::function<Tensor(int trial)>& compute) {
  const Tensor reference = compute(0).dense();
  if (reference.sizes != got.sizes) return cat("the shape is ", got.sizes, " and should be ", reference.sizes);
  if (std::ranges::equal(reference.bytes(), got.bytes())) return std::nullopt;

  const Numbers actual = got.floats();
  const Numbers wanted = reference.floats();
  const bool is_exact = !is_float(got.dtype) && !is_quantized;
  const double relative = is_float(got.dtype) ? relative_tolerance(got.dtype) : 0;
  const double absolute = is_quantized ? 1 : relative * typical_magnitude(wanted);
  const auto is_within = [&](size_t i, double slack) {
    return std::isfinite(wanted[i]) &&
           std::abs(actual[i] - wanted[i]) <= relative * std::abs(wanted[i]) + absolute + slack;
  };
  const size_t width = size_of(got.dtype);
  std::vector<size_t> wrong;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool agrees = is_exact ? std::memcmp(reference.data + i * width, got.data + i * width, width) == 0
                                 : is_same(actual[i], wanted[i]) || is_within(i, 0);
    if (!agrees) wrong.push_back(i);
  }

  // A step that cancels large numbers, or rounds on the way, is sensitive to rounding. The trials show how much.
  for (int trial = 1; trial <= kTrials && !wrong.empty(); ++trial) {
    const Numbers other = compute(trial).floats();
    double spread = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const double moved = std::abs(other[i] - wanted[i]) - relative * std::abs(wanted[i]) - absolute;
      if (std::isfinite(moved)) spread = std::max(spread, moved);
    }
    std::erase_if(wrong, [&](size_t i) {
      return (other[i] != wanted[i] && is_same(actual[i], other[i])) || (!is_exact && is_within(i, 2 * spread));
    });
  }
  if (wrong.empty()) return std::nullopt;
  const size_t worst =
      std::ranges::max(wrong, {}, [&](size_t i) { return std::fmin(std::abs(actual[i] - wanted[i]), HUGE_VAL); });
  return cat(wrong.size(), " of ", wanted.size(), " elements differ; element ",
             coordinates_of(static_cast<int64_t>(worst), got.sizes), " is ", actual[worst], " and should be ",
             wanted[worst]);
}

}  // namespace xg::tools
