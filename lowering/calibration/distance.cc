#include "lowering/calibration/distance.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/limits.h"
#include "runtime/kernels/simd/float_loops.h"

namespace xg::lowering {

graph::Values float_outputs(const std::vector<graph::Port>& outputs) {
  graph::Values values;
  for (const graph::Port& output : outputs) {
    if (is_float(output.value->dtype)) values.push_back(output.value);
  }
  return values;
}

DistanceMeter::DistanceMeter(const graph::Values& values, bool has_distribution) : ratios_(values.size()) {
  if (!has_distribution) return;
  graph::Value first = values.at(0);
  if (first->rank() == 0 || !first->shape.back().is_static() || first->shape.back().value() < 2) {
    refuse("the model's first output is no distribution, so it has no KL divergence; use --least-sqnr");
  }
  classes_ = first->shape.back().value();
  while (first->is_view() || first->is<graph::Cast>()) first = first->input(0);
  has_probabilities_ =
      first->is<graph::Normalize>() && first->as<graph::Normalize>()->op == graph::NormalizeOp::kSoftmax;
}

void DistanceMeter::add(size_t value, std::span<const float> wanted, std::span<const float> got) {
  for (size_t i = 0; i < wanted.size(); ++i) ratios_[value].add(wanted[i], got[i]);
  for (size_t start = 0; value == 0 && classes_ > 0 && start < wanted.size(); start += classes_, ++rows_) {
    divergence_ += divergence(wanted.subspan(start, classes_), got.subspan(start, classes_));
  }
}

double DistanceMeter::divergence(std::span<const float> wanted, std::span<const float> got) const {
  const auto normalized = [&](std::span<const float> row, runtime::Normalizer kind) {
    std::vector<float> values(row.size() + kSpareBytes / sizeof(float));
    std::ranges::transform(row, values.begin(),
                           [&](float x) { return has_probabilities_ ? std::log(std::max(x, FLT_MIN)) : x; });
    runtime::float_loops().normalize_line({kind, 0, std::ssize(row)}, values.data(), values.data());
    return values;
  };
  const std::vector<float> shares = normalized(wanted, runtime::Normalizer::kSoftmax);
  const std::vector<float> exact = normalized(wanted, runtime::Normalizer::kLogSoftmax);
  const std::vector<float> rough = normalized(got, runtime::Normalizer::kLogSoftmax);
  double sum = 0;
  for (size_t i = 0; i < classes_; ++i) sum += shares[i] == 0 ? 0 : shares[i] * (exact[i] - rough[i]);
  return std::isnan(sum) ? HUGE_VAL : std::max(sum, 0.0);
}

Distance DistanceMeter::result() const {
  return {std::ranges::min(ratios_, {}, &SignalToNoise::decibels).decibels(),
          rows_ > 0 ? std::optional(divergence_ / static_cast<double>(rows_)) : std::nullopt};
}

}  // namespace xg::lowering
