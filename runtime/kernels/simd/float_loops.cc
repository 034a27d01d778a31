#include "runtime/kernels/simd/float_loops.h"

#include <algorithm>
#include <cmath>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/simd/float_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

HWY_INLINE hn::Mask<Floats> first_lanes(int64_t count) {
  return hn::FirstN(Floats(), static_cast<size_t>(std::min(count, kLanes)));
}

// ---- Normalization

// Floats are summed this many vectors at a time, and those sums are summed in turn.
constexpr int64_t kTermsPerPart = 64;

// The sum of term(i, lanes left) over a line.
template <typename Term>
HWY_INLINE float sum_along(int64_t count, const Term& term) {
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + kTermsPerPart * kLanes);
    FloatVec even = splat(0);
    FloatVec odd = splat(0);
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      even = hn::Add(even, term(i, kLanes));
      odd = hn::Add(odd, term(i + kLanes, kLanes));
    }
    for (; i < end; i += kLanes) even = hn::Add(even, hn::IfThenElseZero(first_lanes(end - i), term(i, end - i)));
    total += hn::ReduceSum(Floats(), hn::Add(even, odd));
  }
  return static_cast<float>(total);
}

// Three levels of parts keep millions of terms accurate.
template <typename Term>
HWY_INLINE FloatVec sum_across(int64_t count, const Term& term) {
  FloatVec total = splat(0);
  for (int64_t i = 0; i < count;) {
    FloatVec parts = splat(0);
    for (const int64_t far = std::min(count, i + 4 * kTermsPerPart * kTermsPerPart); i < far;) {
      FloatVec part = splat(0);
      for (const int64_t end = std::min(far, i + kTermsPerPart); i < end; ++i) part = hn::Add(part, term(i));
      parts = hn::Add(parts, part);
    }
    total = hn::Add(total, parts);
  }
  return total;
}

// exp(x) for x <= 0 or NaN, down to the least denormal: a probability's logarithm tells that from 0.
HWY_INLINE FloatVec exp_to_denormals(FloatVec x) {
  constexpr int32_t kHeadroom = 32;
  const auto vanishes = hn::Lt(x, splat(-104));
  const ExpParts parts = exp_parts(hn::IfThenZeroElse(vanishes, x));
  const FloatVec raised = hn::Mul(parts.mantissa, power_of_two(hn::Add(parts.biased, hn::Set(Ints(), kHeadroom))));
  return hn::IfThenZeroElse(vanishes, hn::Mul(raised, splat(0x1p-32F)));
}

// May miss a NaN, which the exponential then passes on.
float largest_along(const float* values, int64_t count) {
  FloatVec even = splat(-kInfinity);
  FloatVec odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = hn::Max(even, load(values + i));
    odd = hn::Max(odd, load(values + i + kLanes));
  }
  for (; i < count; i += kLanes) even = hn::Max(even, hn::IfThenElse(first_lanes(count - i), load(values + i), even));
  return hn::ReduceMax(Floats(), hn::Max(even, odd));
}

FloatVec largest_across(const float* values, int64_t count, int64_t stride) {
  FloatVec even = load(values + (count - 1) * stride);
  FloatVec odd = even;
  for (int64_t i = 0; i + 1 < count; i += 2) {
    even = hn::Max(even, load(values + i * stride));
    odd = hn::Max(odd, load(values + (i + 1) * stride));
  }
  return hn::Max(even, odd);
}

// `to` may be null.
template <bool kToDenormals = false>
float sum_exponentials(const float* from, float shift, int64_t count, float* to) {
  return sum_along(count, [&](int64_t i, int64_t left) HWY_ATTR {
    const FloatVec x = hn::Sub(load(from + i), splat(shift));
    const FloatVec y = kToDenormals ? exp_to_denormals(x) : exp_of_negative(x);
    if (to != nullptr) store_up_to(y, to + i, left);
    return y;
  });
}

void scale(const float* from, float factor, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) store_up_to(hn::Mul(load(from + i), splat(factor)), to + i, count - i);
}

bool all_finite(const float* values, int64_t count) {
  // Only a NaN or an infinity differs from itself by other than 0.
  return sum_along(count, [&](int64_t i, int64_t) HWY_ATTR { return hn::Sub(load(values + i), load(values + i)); }) ==
         0;
}

void normalize_line(const Normalization& how, const float* from, float* to) {
  const int64_t count = how.length;
  if (how.kind == Normalizer::kSoftmax) {
    scale(to, 1 / sum_exponentials<true>(from, largest_along(from, count), count, to), count, to);
    return;
  }
  if (how.kind == Normalizer::kLogSoftmax) {
    const float largest = largest_along(from, count);
    const FloatVec log_total = splat(std::log(sum_exponentials(from, largest, count, nullptr)));
    for (int64_t i = 0; i < count; i += kLanes) {
      store_up_to(hn::Sub(hn::Sub(load(from + i), splat(largest)), log_total), to + i, count - i);
    }
    return;
  }
  const auto length = static_cast<float>(count);
  const auto value = [&](int64_t i, int64_t) HWY_ATTR { return load(from + i); };
  const FloatVec mean = splat(how.kind == Normalizer::kLayer ? sum_along(count, value) / length : 0);
  const float squares = sum_along(count, [&](int64_t i, int64_t) HWY_ATTR {
    const FloatVec deviation = hn::Sub(load(from + i), mean);
    return hn::Mul(deviation, deviation);
  });
  const FloatVec factor = splat(1 / std::sqrt(squares / length + how.epsilon));
  const float* weight = how.weight;
  const float* bias = how.bias;
  for (int64_t i = 0; i < count; i += kLanes) {
    FloatVec y = hn::Mul(hn::Sub(load(from + i), mean), factor);
    if (weight != nullptr) y = hn::Mul(y, load(weight + i));
    if (bias != nullptr) y = hn::Add(y, load(bias + i));
    store_up_to(y, to + i, count - i);
  }
}

void normalize_across(const Normalization& how, int64_t count, const float* from, int64_t from_stride, float* to,
                      int64_t to_stride) {
  const int64_t length = how.length;
  for (; count > 0; count -= kLanes, from += kLanes, to += kLanes) {
    const auto value = [&](int64_t i) HWY_ATTR { return load(from + i * from_stride); };
    if (how.kind == Normalizer::kSoftmax || how.kind == Normalizer::kLogSoftmax) {
      const FloatVec largest = largest_across(from, length, from_stride);
      const auto exponential = [&](int64_t i) HWY_ATTR { return exp_to_denormals(hn::Sub(value(i), largest)); };
      alignas(64) float totals[kLanes];
      store(sum_across(length, exponential), totals);
      const bool logarithm = how.kind == Normalizer::kLogSoftmax;
      for (float& total : totals) total = logarithm ? std::log(total) : 1 / total;
      for (int64_t i = 0; i < length; ++i) {
        const FloatVec y =
            logarithm ? hn::Sub(hn::Sub(value(i), largest), load(totals)) : hn::Mul(exponential(i), load(totals));
        store_up_to(y, to + i * to_stride, count);
      }
      continue;
    }
    const FloatVec terms = splat(static_cast<float>(length));
    const FloatVec mean = how.kind == Normalizer::kLayer ? hn::Div(sum_across(length, value), terms) : splat(0);
    const FloatVec squares = sum_across(length, [&](int64_t i) HWY_ATTR {
      const FloatVec deviation = hn::Sub(value(i), mean);
      return hn::Mul(deviation, deviation);
    });
    const FloatVec factor = hn::Div(splat(1), hn::Sqrt(hn::Add(hn::Div(squares, terms), splat(how.epsilon))));
    for (int64_t i = 0; i < length; ++i) {
      FloatVec y = hn::Mul(hn::Sub(value(i), mean), factor);
      if (how.weight != nullptr) y = hn::Mul(y, splat(how.weight[i]));
      if (how.bias != nullptr) y = hn::Add(y, splat(how.bias[i]));
      store_up_to(y, to + i * to_stride, count);
    }
  }
}

void rotate(const float* x, const float* cos, const float* sin, int64_t length, bool interleaved, float* to) {
  const auto turn = [&](int64_t i, FloatVec partner, int64_t left) HWY_ATTR {
    store_up_to(hn::MulAdd(load(x + i), load(cos + i), hn::Mul(partner, load(sin + i))), to + i, left);
  };
  const int64_t half = length / 2;
  for (int64_t i = 0; i < length && interleaved; i += kLanes) {
    const FloatVec swapped = hn::Reverse2(Floats(), load(x + i));
    turn(i, hn::OddEven(swapped, hn::Neg(swapped)), length - i);
  }
  for (int64_t i = 0; i < half && !interleaved; i += kLanes) {
    turn(i, hn::Neg(load(x + half + i)), half - i);
    turn(half + i, load(x + i), half - i);
  }
}

// ---- Products

template <int64_t kRows, int64_t kVectors>
HWY_INLINE void multiply_tile(const Product& p, int64_t row, int64_t column) {
  FloatVec sums[kRows][kVectors];
  const float* a[kRows];
  float* c = p.c + row * p.c_stride + column;
  XG_UNROLL for (int64_t i = 0; i < kRows; ++i) {
    a[i] = p.a + std::min(row + i, p.rows - 1) * p.a_row_stride;
    XG_UNROLL for (int64_t j = 0; j < kVectors; ++j) sums[i][j] = splat(0);
  }
  const float* b = p.b + column;
  for (int64_t left = p.depth, k = 0; left > 0; --left, k += p.a_depth_stride, b += p.b_stride) {
    FloatVec columns[kVectors];
    XG_UNROLL for (int64_t j = 0; j < kVectors; ++j) columns[j] = load(b + j * kLanes);
    XG_UNROLL for (int64_t i = 0; i < kRows; ++i) {
      const FloatVec factor = splat(a[i][k]);
      XG_UNROLL for (int64_t j = 0; j < kVectors; ++j) sums[i][j] = add_product(factor, columns[j], sums[i][j]);
    }
  }
  const int64_t c_stride = p.c_stride;
  if (p.keep != nullptr) {
    XG_UNROLL for (int64_t j = 0; j < kVectors; ++j) {
      const FloatVec keep = load(p.keep + column + j * kLanes);
      XG_UNROLL for (int64_t i = 0; i < kRows; ++i) {
        sums[i][j] = hn::MulAdd(load(c + i * c_stride + j * kLanes), keep, sums[i][j]);
      }
    }
  }
  XG_UNROLL for (int64_t i = 0; i < kRows; ++i) {
    XG_UNROLL for (int64_t j = 0; j < kVectors; ++j) store(sums[i][j], c + i * c_stride + j * kLanes);
  }
}

template <int64_t kVectors>
void multiply_columns(const Product& p, int64_t column) {
  int64_t row = 0;
  if constexpr (kLanes == 16) {  // AVX-512 has the registers for two tiles at once.
    for (; row + kTileRows < p.rows; row += 2 * kTileRows) multiply_tile<2 * kTileRows, kVectors>(p, row, column);
  }
  for (; row < p.rows; row += kTileRows) multiply_tile<kTileRows, kVectors>(p, row, column);
}

void multiply(const Product& product) {
  for (int64_t column = 0; column < product.columns;) {
    const int64_t left = (product.columns - column + kLanes - 1) / kLanes;
    const int64_t vectors = left == 4 ? 2 : std::min(left, kTileVectors);  // A lone vector waits on its own sums.
    (vectors == 1 ? multiply_columns<1> : vectors == 2 ? multiply_columns<2> : multiply_columns<3>)(product, column);
    column += vectors * kLanes;
  }
}

template <typename D>
HWY_INLINE hn::Vec128<float> add_blocks(D /*d*/, hn::Vec<D> values) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return values;
  } else {
    const hn::Half<D> half;
    return add_blocks(half, hn::Add(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
  }
}

// The sums of the lanes of four vectors.
HWY_INLINE hn::Vec128<float> sum_each(const FloatVec (&v)[4]) {
  const auto merge = [](FloatVec a, FloatVec b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(Floats(), a, b), hn::InterleaveUpper(Floats(), a, b));
  };
  return add_blocks(Floats(), merge(merge(v[0], v[2]), merge(v[1], v[3])));
}

template <int64_t kRows>
void dot_rows(const DotProducts& p, int64_t row) {
  const float* left = p.left + row * p.left_stride;
  const int64_t whole = p.depth - p.depth % kLanes;
  for (int64_t first = 0; first < p.right_rows; first += 4) {
    FloatVec sums[kRows][4];
    const float* right[4];
    XG_UNROLL for (int64_t j = 0; j < 4; ++j) {
      right[j] = p.right + std::min(first + j, p.right_rows - 1) * p.right_stride;
      XG_UNROLL for (int64_t i = 0; i < kRows; ++i) sums[i][j] = splat(0);
    }
    const auto accumulate = [&](int64_t k, const auto& read) HWY_ATTR {
      FloatVec factors[kRows];
      XG_UNROLL for (int64_t i = 0; i < kRows; ++i) factors[i] = read(left + i * p.left_stride + k);
      XG_UNROLL for (int64_t j = 0; j < 4; ++j) {
        const FloatVec values = read(right[j] + k);
        XG_UNROLL for (int64_t i = 0; i < kRows; ++i) sums[i][j] = hn::MulAdd(factors[i], values, sums[i][j]);
      }
    };
    for (int64_t k = 0; k < whole; k += kLanes) accumulate(k, [](const float* from) HWY_ATTR { return load(from); });
    if (whole < p.depth) {
      accumulate(whole, [&](const float* from)
                            HWY_ATTR { return hn::IfThenElseZero(first_lanes(p.depth - whole), load(from)); });
    }
    XG_UNROLL for (int64_t i = 0; i < kRows; ++i) {
      hn::StoreU(sum_each(sums[i]), hn::Full128<float>(), p.out + (row + i) * p.out_stride + first);
    }
  }
}

void dot(const DotProducts& products) {
  for (int64_t row = 0; row < products.left_rows; row += 3) {
    const int64_t left = products.left_rows - row;
    (left == 1 ? dot_rows<1> : left == 2 ? dot_rows<2> : dot_rows<3>)(products, row);
  }
}

// The integers of a quantized row from column i on, which is even if they are nibbles.
HWY_INLINE IntVec quantized_values(const QuantizedRow& row, int64_t i) {
  const Ints d;
  if (!row.nibbles) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<int8_t, Ints>(), reinterpret_cast<const int8_t*>(row.values) + i));
  }
  const hn::Rebind<uint8_t, Ints> bytes;
  const auto packed = hn::LoadU(bytes, row.values + i / 2);
  const auto nibbles = hn::InterleaveLower(bytes, hn::And(packed, hn::Set(bytes, 15)), hn::ShiftRight<4>(packed));
  return hn::Sub(hn::PromoteTo(d, nibbles), hn::Set(d, 8));
}

// Each group may write a vector too many, which the next one corrects.
void dequantize(const QuantizedRow& quantized, float* to) {
  const QuantizedRow row = quantized;
  for (int64_t start = 0, group = 0; start < row.length; start += row.group, ++group) {
    const float zero_point = row.zero_points != nullptr ? row.zero_points[group] : 0;
    const float step = row.scales[group];
    int64_t i = start;
    if (row.nibbles && i % 2 != 0) {
      to[i] = (static_cast<float>((row.values[i / 2] >> 4) - 8) - zero_point) * step;
      ++i;
    }
    for (; i < start + row.group; i += kLanes) {
      store(hn::Mul(hn::Sub(hn::ConvertTo(Floats(), quantized_values(row, i)), splat(zero_point)), splat(step)),
            to + i);
    }
  }
}

// ---- Attention

float exponentiate(float* scores, int64_t count) {
  const float largest = largest_along(scores, count);
  return sum_exponentials(scores, largest == -kInfinity ? 0 : largest, count, scores);
}

void exponentiate_across(float* scores, int64_t keys, int64_t queries, int64_t stride, const RunningSoftmax& state) {
  for (int64_t query = 0; query < queries; query += kLanes) {
    float* column = scores + query;
    const FloatVec before = load(state.largest + query);
    const FloatVec largest = hn::Max(before, largest_across(column, keys, stride));
    const FloatVec shift = hn::IfThenZeroElse(hn::Eq(largest, splat(-kInfinity)), largest);
    FloatVec total = splat(0);
    for (int64_t key = 0; key < keys; ++key, column += stride) {
      const FloatVec weight = exp_of_negative(hn::Sub(load(column), shift));
      store(weight, column);
      total = hn::Add(total, weight);
    }
    const FloatVec keep = exp_of_negative(hn::Sub(before, shift));
    store(largest, state.largest + query);
    store(keep, state.keep + query);
    store(hn::MulAdd(load(state.total + query), keep, total), state.total + query);
  }
}

void hide_across(float* scores, int64_t keys, int64_t queries, int64_t stride, const float* begin, const float* end) {
  for (int64_t query = 0; query < queries; query += kLanes) {
    FloatVec position = splat(0);
    for (int64_t key = 0; key < keys; ++key, position = hn::Add(position, splat(1))) {
      float* at = scores + key * stride + query;
      const auto visible = hn::And(hn::Ge(position, load(begin + query)), hn::Lt(position, load(end + query)));
      store(hn::IfThenElse(visible, load(at), splat(-kInfinity)), at);
    }
  }
}

template <typename T>
VisibleKeys scan_mask(const T* mask, int64_t count, T hidden) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = hn::MaxLanes(d);
  VisibleKeys keys{0, 0, false};
  int64_t untouched = 0;
  for (int64_t i = 0; i < count; i += kStep) {
    const auto values = hn::LoadU(d, mask + i);
    const auto inside = hn::FirstN(d, static_cast<size_t>(std::min(count - i, kStep)));
    const auto visible = hn::AndNot(hn::Le(values, hn::Set(d, hidden)), inside);
    if (hn::AllFalse(d, visible)) continue;
    if (keys.end == 0) keys.begin = i + static_cast<int64_t>(hn::FindKnownFirstTrue(d, visible));
    keys.end = i + static_cast<int64_t>(hn::FindKnownLastTrue(d, visible)) + 1;
    untouched += static_cast<int64_t>(
        hn::CountTrue(d, hwy::IsFloat<T>() ? hn::And(visible, hn::Eq(values, hn::Zero(d))) : visible));
  }
  keys.plain = untouched == keys.end - keys.begin;
  return keys;
}

const FloatLoops* loops() {
  static const FloatLoops kLoops = {
      .lanes = kLanes,
      .normalize_line = normalize_line,
      .normalize_across = normalize_across,
      .rotate = rotate,
      .multiply = multiply,
      .dot = dot,
      .scale = scale,
      .all_finite = all_finite,
      .dequantize = dequantize,
      .exponentiate = exponentiate,
      .exponentiate_across = exponentiate_across,
      .hide_across = hide_across,
      .scan_bool_mask = scan_mask<uint8_t>,
      .scan_float_mask = scan_mask<float>,
  };
  return &kLoops;
}

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const FloatLoops& float_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
