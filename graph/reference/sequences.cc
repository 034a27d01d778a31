#include <cmath>
#include <complex>
#include <numbers>

#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

using Spectrum = std::vector<std::complex<double>>;

// By the definition, once the samples are dealt out by the length's least factor.
Spectrum spectrum_of(const Spectrum& x, double sign) {
  const size_t length = x.size();
  if (length <= 1) return x;
  size_t factor = 2;
  while (length % factor != 0) ++factor;
  Spectrum roots(length);
  for (size_t i = 0; i < length; ++i)
    roots[i] = std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length));
  Spectrum sums(length);
  for (size_t first = 0; first < factor; ++first) {
    Spectrum part;
    for (size_t i = first; i < length; i += factor) part.push_back(x[i]);
    part = spectrum_of(part, sign);
    for (size_t k = 0; k < length; ++k) sums[k] += part[k % part.size()] * roots[first * k % length];
  }
  return sums;
}

// Returns a unit's next hidden value. `own` is the hidden vector's share of its gates.
double next_hidden(Recurrent::Cell cell, const std::array<double, 4>& given, const std::array<double, 4>& own,
                   double hidden, double& memory) {
  const auto sum = [&](int gate) { return given.at(gate) + own.at(gate); };
  const auto open = [&](int gate) { return apply(Fn::kSigmoid, sum(gate), 0.0); };
  switch (cell) {
    case Recurrent::Cell::kLstm:
      memory = open(1) * memory + open(0) * std::tanh(sum(2));
      return open(3) * std::tanh(memory);
    case Recurrent::Cell::kGru:
      return (1 - open(1)) * std::tanh(given[2] + open(0) * own[2]) + open(1) * hidden;
    case Recurrent::Cell::kTanh:
      return std::tanh(sum(0));
    default:
      return apply(Fn::kMaximum, sum(0), 0.0);
  }
}

}  // namespace

Tensor run(const Recurrent& op, const Call& call) {
  const int64_t batch = call.sizes[1];
  const int64_t width = call.sizes[2];
  const int64_t gates = Recurrent::gates(op.cell);
  const std::vector<double> shares = call[0].floats();
  const std::vector<double> weights = permute(call[1], {0, 3, 2, 1}).floats();
  const std::vector<double> bias = call.vector_or(3, width, 0);
  std::vector<double> state = call[2].floats();
  state.resize(2 * batch * width);
  std::vector<double> results;
  for (int64_t step = 0; step < call[0].sizes[0]; ++step) {
    for (int64_t i = 0; i < batch * width; ++i) {
      const int64_t row = i / width;
      const int64_t unit = i % width;
      std::array<double, 4> given{};
      std::array<double, 4> own = {0, 0, bias[unit], 0};
      for (int64_t gate = 0; gate < gates; ++gate) {
        given.at(gate) = shares[((step * batch + row) * gates + gate) * width + unit];
        own.at(gate) += dot(&state[row * width], &weights[(unit * gates + gate) * width], width);
      }
      results.push_back(next_hidden(op.cell, given, own, state[i], state[batch * width + i]));
    }
    std::copy(results.end() - batch * width, results.end(), state.begin());
  }
  results.insert(results.end(), state.begin(), state.begin() + call[2].elements());
  return call.result(results);
}

Tensor run(const Fourier& op, const Call& call) {
  const int64_t length = call[0].sizes.back();
  const int64_t count = call.sizes.back();
  const std::vector<double> real = call[0].floats();
  const std::vector<double> imaginary = call[1].floats();
  std::vector<double> parts(call.elements());
  for (int64_t line = 0; 2 * line * count < call.elements(); ++line) {
    Spectrum x;
    for (int64_t i = line * length; i < (line + 1) * length; ++i) x.emplace_back(real[i], imaginary[i]);
    x = spectrum_of(x, op.is_inverse ? 1 : -1);
    for (int64_t k = 0; k < count; ++k) {
      parts[line * count + k] = x[k].real();
      parts[parts.size() / 2 + line * count + k] = x[k].imag();
    }
  }
  return call.result(parts);
}

}  // namespace xg::graph::reference
