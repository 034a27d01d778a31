#include "lowering/calibration/error_spreading.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/checked.h"
#include "passes/quantizer/weights.h"
#include "runtime/kernels/simd/float_loops.h"

namespace xg::lowering {
namespace {

// Matrices are padded to whole tiles of this side, which whole vectors fill on any CPU.
constexpr int64_t kTile = 48;

// A line of the CPU's cache more, so that rows do not evict each other.
int64_t stride_for(int64_t columns) { return round_up(columns, kTile) + 16; }

// c += a x b, in parts that stay in the cache.
void add_product(runtime::Product product) {
  constexpr int64_t kDeepest = 128;
  const std::vector<float> ones(product.columns, 1);
  product.keep = ones.data();
  for (int64_t left = product.depth; left > 0; left -= kDeepest) {
    product.depth = std::min(left, kDeepest);
    runtime::float_loops().multiply(product);
    if (left <= kDeepest) break;
    product.a += kDeepest * product.a_depth_stride;
    product.b += kDeepest * product.b_stride;
  }
}

// Of a fixed length, so that the compiler makes it SIMD.
void add_multiple(float* __restrict to, const float* __restrict from, float factor) {
  for (int64_t i = 0; i < kTile; ++i) to[i] += factor * from[i];
}

}  // namespace

InputMoments::InputMoments(int64_t columns)
    : columns_(columns), sums_(round_up(columns, kTile) * stride_for(columns)) {}

void InputMoments::add(std::span<const float> rows) {
  constexpr int64_t kMostRows = 128;
  const int64_t stride = stride_for(columns_);
  std::vector<float> padded(kMostRows * stride);
  while (!rows.empty()) {
    const int64_t count = std::min(std::ssize(rows) / columns_, kMostRows);
    for (int64_t row = 0; row < count; ++row) std::copy_n(&rows[row * columns_], columns_, &padded[row * stride]);
    for (int64_t first = 0; first < columns_; first += kTile) {
      add_product(
          {first + kTile, kTile, count, padded.data(), 1, stride, &padded[first], stride, &sums_[first], stride});
    }
    rows_ += count;
    rows = rows.subspan(count * columns_);
  }
}

ErrorSpreader::ErrorSpreader(const InputMoments& moments)
    : columns_(moments.columns_), size_(round_up(columns_, kTile)), order_(columns_), importance_(columns_) {
  const int64_t stride = stride_for(columns_);
  const auto moment = [&](int64_t a, int64_t b) { return moments.sums_[std::min(a, b) * stride + std::max(a, b)]; };
  double mean = 0;
  for (int64_t column = 0; column < columns_; ++column) mean += moment(column, column) / static_cast<double>(columns_);
  if (!std::isnormal(static_cast<float>(mean))) return;
  // The fewer the rows, the less the chance agreements among their columns are to be trusted. Each column is damped by
  // its own size, since a few loud ones make up most of the mean.
  constexpr float kQuietest = 0.002F;
  const float damping = std::max(0.02F, 0.4F * (static_cast<float>(columns_) / static_cast<float>(moments.rows_)));
  const auto unit = static_cast<float>(1 / mean);
  for (int64_t column = 0; column < columns_; ++column) {
    importance_[column] = moment(column, column) * unit * (1 + damping) + kQuietest;
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](int64_t column) { return importance_[column]; });

  const int64_t padding = size_ - columns_;
  shares_.resize(size_ * stride);
  for (int64_t i = 0; i < size_; ++i) {
    shares_[i * stride + i] = i < padding ? 1 : importance_[order_[i - padding]];
    for (int64_t j = i + 1; j < size_ && i >= padding; ++j) {
      shares_[i * stride + j] = moment(order_[i - padding], order_[j - padding]) * unit;
    }
  }
  factorize();
}

// In place, to the unit triangle U of U'DU. D stays on the diagonal.
void ErrorSpreader::factorize() {
  const int64_t stride = stride_for(columns_);
  const auto at = [&](int64_t row, int64_t column) { return &shares_[row * stride + column]; };
  std::vector<float> factors(size_ * kTile);
  for (int64_t first = 0; first < size_; first += kTile) {
    for (int64_t above = 0; above < first; ++above) {
      for (int64_t i = 0; i < kTile; ++i) factors[above * kTile + i] = -*at(above, above) * *at(above, first + i);
    }
    add_product(
        {kTile, size_ - first, first, factors.data(), 1, kTile, at(0, first), stride, at(first, first), stride});
    for (int64_t row = first; row < first + kTile; ++row) {
      for (int64_t above = first; above < row; ++above) {
        const float factor = -*at(above, above) * *at(above, row);
        for (int64_t column = first; column < size_; column += kTile)
          add_multiple(at(row, column), at(above, column), factor);
      }
      const float pivot = *at(row, row);
      if (!(pivot > 0)) return;
      std::for_each(at(row, row + 1), at(row, size_), [&](float& share) { share /= pivot; });
    }
  }
  is_usable_ = true;
}

// kTile channels side by side, with a row for each column in the order of the factors.
struct ErrorSpreader::Band {
  std::vector<float> weights;
  std::vector<float> scales;
  std::vector<float> errors;
  std::vector<float> steps;
};

void ErrorSpreader::round_band(Band& band) const {
  constexpr float kRounder = 0x1.8p23F;
  const int64_t stride = stride_for(columns_);
  std::array<float, kTile * kTile> targets;
  for (int64_t end = size_; end > 0; end -= kTile) {
    const int64_t first = end - kTile;
    std::copy_n(&band.weights[first * kTile], targets.size(), targets.begin());
    add_product({kTile, kTile, size_ - end, &shares_[first * stride + end], stride, 1, band.errors.data() + end * kTile,
                 kTile, targets.data(), kTile});
    for (int64_t row = end - 1; row >= first; --row) {
      float* target = &targets[(row - first) * kTile];
      for (int64_t done = row + 1; done < end; ++done)
        add_multiple(target, &band.errors[done * kTile], shares_[row * stride + done]);
      for (int64_t i = row * kTile; i < (row + 1) * kTile; ++i, ++target) {
        band.steps[i] = std::min(7.0F, std::max(-8.0F, *target / band.scales[i] + kRounder - kRounder));
        band.errors[i] = band.weights[i] - band.steps[i] * band.scales[i];
      }
    }
  }
}

graph::Value ErrorSpreader::round(graph::Graph& graph, graph::Value weight, int64_t group_size) const {
  const int64_t channels = weight->shape[0].value();
  const int64_t groups = columns_ / group_size;
  const int64_t padding = size_ - columns_;
  std::vector<std::byte> integers(channels * columns_);
  std::vector<double> scales;
  const std::vector<float> zeros(size_ * kTile);
  Band band = {zeros, std::vector<float>(zeros.size(), 1), zeros, zeros};
  passes::for_each_channel(weight, [&](int64_t channel, std::span<const float> row) {
    // The scales are fixed first, so that a group's columns can stay neighbours whatever their order of rounding.
    for (int64_t start = 0; start < columns_; start += group_size) {
      scales.push_back(
          passes::best_group_scale(row.subspan(start, group_size), std::span(importance_).subspan(start, group_size)));
    }
    const int64_t lane = channel % kTile;
    for (int64_t i = 0; i < columns_; ++i) {
      band.weights[(padding + i) * kTile + lane] = row[order_[i]];
      band.scales[(padding + i) * kTile + lane] = static_cast<float>(scales[channel * groups + order_[i] / group_size]);
    }
    if (lane < kTile - 1 && channel < channels - 1) return;
    round_band(band);
    for (int64_t done = 0; done <= lane; ++done) {
      std::byte* to = &integers[(channel - lane + done) * columns_];
      for (int64_t i = 0; i < columns_; ++i) {
        to[order_[i]] = static_cast<std::byte>(static_cast<int8_t>(band.steps[(padding + i) * kTile + done]));
      }
    }
  });
  return passes::dequantized_groups(graph,
                                    graph::Tensor::from_bytes(DType::kI8, {channels, columns_}, std::move(integers)),
                                    graph::Tensor::from_floats(DType::kBF16, {channels, groups}, scales));
}

}  // namespace xg::lowering
