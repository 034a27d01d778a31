#include "runtime/kernels/simd/recurrent_loops.h"

#include <algorithm>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/simd/recurrent_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

constexpr int64_t kVectors = kRecurrentBlock / kLanes;
constexpr int64_t kAccumulators = kLanes == 16 || HWY_ARCH_ARM_A64 ? 16 : 12;

// Near 0 its series, where the quotient would cancel.
HWY_INLINE FloatVec hyperbolic_tangent(FloatVec x) {
  const FloatVec small = exp_of_negative(hn::Mul(hn::Abs(x), splat(-2)));
  const FloatVec far = hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small));
  const FloatVec near =
      polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835, -1382.0F / 155925);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.4F)), hn::Mul(x, near), hn::CopySignToAbs(far, x));
}

// Sums [rows][gates][block], each taken in the same order however many rows there are.
template <int64_t kGates, int64_t kRows, int64_t kAcross>
void multiply_hidden(const float* hidden, int64_t width, const float* weights, float* sums) {
  for (int64_t first = 0; first < kRecurrentBlock; first += kAcross * kLanes) {
    FloatVec totals[kRows * kGates * kAcross];
    const auto column = [&](int64_t i) { return i / kAcross * kRecurrentBlock + first + i % kAcross * kLanes; };
    XG_UNROLL
    for (FloatVec& total : totals) total = splat(0);
    for (int64_t k = 0; k < width; ++k) {
      XG_UNROLL
      for (int64_t i = 0; i < kGates * kAcross; ++i) {
        const FloatVec factors = load(weights + k * kGates * kRecurrentBlock + column(i));
        XG_UNROLL
        for (int64_t row = 0; row < kRows; ++row)
          totals[i * kRows + row] = hn::MulAdd(splat(hidden[row * width + k]), factors, totals[i * kRows + row]);
      }
    }
    XG_UNROLL
    for (int64_t i = 0; i < kRows * kGates * kAcross; ++i)
      store(totals[i], sums + i % kRows * kGates * kRecurrentBlock + column(i / kRows));
  }
}

template <fb::Cell kCell>
void apply_gates(const RecurrentStep& step, int64_t row, int64_t unit, const float* sums) {
  const int64_t count = step.width - unit;
  const int64_t at = row * step.width + unit;
  const auto given = [&](int64_t gate)
                         HWY_ATTR { return load(step.gates + row * step.gates_stride + gate * step.width + unit); };
  const auto sum = [&](int64_t gate) HWY_ATTR { return hn::Add(given(gate), load(sums + gate * kRecurrentBlock)); };
  FloatVec next = sum(0);
  if constexpr (kCell == fb::Cell::Lstm) {
    // Another thread may be writing what lies past the row.
    const FloatVec old = hn::LoadN(Floats(), step.memory + at, static_cast<size_t>(count));
    const FloatVec memory = hn::MulAdd(sigmoid(sum(1)), old, hn::Mul(sigmoid(next), hyperbolic_tangent(sum(2))));
    store_up_to(memory, step.memory + at, count);
    next = hn::Mul(sigmoid(sum(3)), hyperbolic_tangent(memory));
  } else if constexpr (kCell == fb::Cell::Gru) {
    const FloatVec own = hn::Add(load(sums + 2 * kRecurrentBlock), load(step.bias + unit));
    const FloatVec candidate = hyperbolic_tangent(hn::MulAdd(sigmoid(next), own, given(2)));
    const FloatVec old = hn::LoadN(Floats(), step.hidden + at, static_cast<size_t>(count));
    next = hn::MulAdd(sigmoid(sum(1)), hn::Sub(old, candidate), candidate);
  } else if constexpr (kCell == fb::Cell::Tanh) {
    next = hyperbolic_tangent(next);
  } else {
    next = hn::IfThenZeroElse(hn::Lt(next, splat(0)), next);
  }
  store_up_to(next, step.next_hidden + at, count);
}

template <fb::Cell kCell>
void advance_block(const RecurrentStep& step, int64_t block) {
  constexpr int64_t kGates = gate_count(kCell);
  constexpr int64_t kTile = std::min<int64_t>(kAccumulators / kGates, 4);
  const float* weights = step.weights + block * step.width * kGates * kRecurrentBlock;
  const int64_t first = block * kRecurrentBlock;
  HWY_ALIGN float sums[kTile][kGates * kRecurrentBlock];
  for (int64_t row = 0; row < step.rows;) {
    const float* hidden = step.hidden + row * step.width;
    const int64_t left = step.rows - row;
    const int64_t rows = left >= kTile ? kTile : std::min<int64_t>(left, 2);
    if (rows == kTile) {
      multiply_hidden<kGates, kTile, 1>(hidden, step.width, weights, sums[0]);
    } else if (rows == 2) {
      multiply_hidden<kGates, 2, 1>(hidden, step.width, weights, sums[0]);
    } else {
      multiply_hidden<kGates, 1, std::min<int64_t>(kVectors, 2)>(hidden, step.width, weights, sums[0]);
    }
    for (int64_t i = 0; i < rows; ++i, ++row) {
      for (int64_t unit = 0; unit < kRecurrentBlock && first + unit < step.width; unit += kLanes)
        apply_gates<kCell>(step, row, first + unit, sums[i] + unit);
    }
  }
}

RecurrentLoop chosen_recurrent_loop(fb::Cell cell) {
  using enum fb::Cell;
  constexpr RecurrentLoop kLoops[] = {advance_block<Lstm>, advance_block<Gru>, advance_block<Tanh>,
                                      advance_block<Relu>};
  return kLoops[static_cast<size_t>(cell)];
}

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(chosen_recurrent_loop);

RecurrentLoop recurrent_loop(fb::Cell cell) { return HWY_DYNAMIC_DISPATCH(chosen_recurrent_loop)(cell); }

}  // namespace xg::runtime
#endif
