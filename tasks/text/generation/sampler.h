#pragma once

#include <xnngraph/text.h>

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace xg::text {

// Chooses tokens. As in transformers: the penalty, the temperature, top-k, top-p and then min-p.
class Sampler {
 public:
  // Every setting of `options` is set.
  Sampler(const xnng_generate_options& options, std::span<const int32_t> prompt);

  // Changes `logits`. A choice depends only on them, the seed and the earlier choices.
  int32_t choose(std::span<float> logits);

 private:
  struct Candidate {
    float score;  // A logit, and later a weight.
    int32_t id;
  };

  void remember(int32_t id);
  void gather_best(std::span<const float> logits, size_t count);
  void cut_to_top_p();
  int32_t draw();

  xnng_generate_options options_;
  std::mt19937_64 random_;
  std::vector<int32_t> seen_;  // Sorted, and each once. Empty without a penalty.
  std::vector<Candidate> candidates_;
};

}  // namespace xg::text
