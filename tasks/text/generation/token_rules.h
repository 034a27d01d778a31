#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tasks/task_file.h"

namespace xg::text {

// The tokens that a model's generation config forbids or forces, under transformers' names and in its order.
class TokenRules {
 public:
  explicit TokenRules(const JsonValue& task);

  bool stops_at(int32_t id) const;
  const std::vector<int32_t>& stop_ids() const { return stop_ids_; }

  // `tokens` begin with the `given` ones of the prompt, and are to number at most `most`.
  void apply(std::span<float> logits, std::span<const int32_t> tokens, size_t given, size_t most) const;

 private:
  std::vector<int32_t> stop_ids_;
  std::vector<int32_t> suppressed_;
  std::vector<int32_t> suppressed_at_first_;
  std::vector<int32_t> forced_first_;
  std::vector<int32_t> forced_last_;
  size_t least_length_;
  size_t least_new_;
  size_t unrepeated_run_;
};

}  // namespace xg::text
