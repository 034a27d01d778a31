#include "tasks/text/generation/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace xg::text {
namespace {

// The lower id wins a tie, as in argmax.
constexpr auto kIsLikelier = [](const auto& a, const auto& b) {
  return a.score != b.score ? a.score > b.score : a.id < b.id;
};

}  // namespace

Sampler::Sampler(const xnng_generate_options& options, std::span<const int32_t> prompt)
    : options_(options), random_(static_cast<uint64_t>(options.seed.value)) {
  if (options.repetition_penalty.value == 1) return;
  seen_.assign(prompt.begin(), prompt.end());
  std::ranges::sort(seen_);
  seen_.erase(std::unique(seen_.begin(), seen_.end()), seen_.end());
}

void Sampler::remember(int32_t id) {
  const auto place = std::ranges::lower_bound(seen_, id);
  if (options_.repetition_penalty.value != 1 && (place == seen_.end() || *place != id)) seen_.insert(place, id);
}

int32_t Sampler::choose(std::span<float> logits) {
  const auto penalty = static_cast<float>(options_.repetition_penalty.value);
  for (const size_t id : seen_) {
    if (id < logits.size()) logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
  }
  const double top_k = options_.temperature.value == 0 ? 1 : options_.top_k.value;
  gather_best(logits, static_cast<size_t>(std::min(top_k == 0 ? HUGE_VAL : top_k, static_cast<double>(logits.size()))));
  const int32_t id = candidates_.size() == 1 ? candidates_[0].id : draw();
  remember(id);
  return id;
}

// One pass, in which nearly every logit only fails one comparison.
void Sampler::gather_best(std::span<const float> logits, size_t count) {
  candidates_.clear();
  float floor = -INFINITY;
  const auto trim = [&] {
    std::nth_element(candidates_.begin(), candidates_.begin() + static_cast<ptrdiff_t>(count) - 1, candidates_.end(),
                     kIsLikelier);
    candidates_.resize(count);
    floor = candidates_.back().score;
  };
  for (size_t id = 0; id < logits.size(); ++id) {
    if (logits[id] <= floor) continue;
    XG_REQUIRE(std::isfinite(logits[id]), "the model gives token ", id, " the logit ", logits[id]);
    candidates_.push_back({logits[id], static_cast<int32_t>(id)});
    if (candidates_.size() == 2 * count) trim();
  }
  XG_REQUIRE(!candidates_.empty(), "every token is ruled out");
  if (candidates_.size() <= count && count == logits.size()) return;
  if (candidates_.size() > count) trim();
  std::ranges::sort(candidates_, kIsLikelier);  // So that a seed means the same with any standard library.
}

void Sampler::cut_to_top_p() {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.score;
  // Those below this cannot add up to what is to be left out, so they need no sorting.
  const double negligible = (1 - options_.top_p.value) * total / static_cast<double>(candidates_.size());
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.score < std::min(negligible, 1.0); });
  std::ranges::sort(candidates_, kIsLikelier);
  double sum = 0;
  size_t kept = 0;
  while (kept < candidates_.size() && (kept == 0 || sum < options_.top_p.value * total))
    sum += candidates_[kept++].score;
  candidates_.resize(kept);
}

int32_t Sampler::draw() {
  const float largest = std::ranges::max(candidates_, {}, &Candidate::score).score;
  const double coldness = 1 / std::max(options_.temperature.value, 1e-30);
  for (Candidate& candidate : candidates_) {
    const double exponent = (candidate.score - largest) * coldness;
    candidate.score = exponent < -80 ? 0 : std::exp(static_cast<float>(exponent));
  }
  if (options_.top_p.value < 1) cut_to_top_p();
  std::erase_if(candidates_,
                [&](const Candidate& each) { return each.score < options_.min_p.value || each.score == 0; });
  double left = 0;
  for (const Candidate& candidate : candidates_) left += candidate.score;
  left *= static_cast<double>(random_() >> 11) * 0x1p-53;
  for (const Candidate& candidate : candidates_) {
    if ((left -= candidate.score) < 0) return candidate.id;
  }
  return candidates_.back().id;
}

}  // namespace xg::text
