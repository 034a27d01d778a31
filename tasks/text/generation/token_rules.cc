#include "tasks/text/generation/token_rules.h"

#include <algorithm>
#include <cmath>

namespace xg::text {
namespace {

size_t count_or_zero(const JsonValue& value) { return value.is_null() ? 0 : value.integer(0, INT32_MAX); }

void set_logits(std::span<float> logits, std::span<const int32_t> ids, float value) {
  for (const size_t id : ids) {
    if (id < logits.size()) logits[id] = value;
  }
}

void force(std::span<float> logits, std::span<const int32_t> ids) {
  if (ids.empty()) return;
  std::ranges::fill(logits, -INFINITY);
  set_logits(logits, ids, 0);
}

}  // namespace

TokenRules::TokenRules(const JsonValue& task)
    : stop_ids_(tasks::read_ids(task["stop_ids"])),
      suppressed_(tasks::read_ids(task["rules"]["suppress_tokens"])),
      suppressed_at_first_(tasks::read_ids(task["rules"]["begin_suppress_tokens"])),
      forced_first_(tasks::read_ids(task["rules"]["forced_bos_token_id"])),
      forced_last_(tasks::read_ids(task["rules"]["forced_eos_token_id"])),
      least_length_(count_or_zero(task["rules"]["min_length"])),
      least_new_(count_or_zero(task["rules"]["min_new_tokens"])),
      unrepeated_run_(count_or_zero(task["rules"]["no_repeat_ngram_size"])) {}

bool TokenRules::stops_at(int32_t id) const { return std::ranges::count(stop_ids_, id) > 0; }

void TokenRules::apply(std::span<float> logits, std::span<const int32_t> tokens, size_t given, size_t most) const {
  for (size_t end = unrepeated_run_; end > 0 && end <= tokens.size(); ++end) {
    const std::span<const int32_t> run = tokens.first(end).last(unrepeated_run_);
    const size_t lead = run.size() - 1;
    if (std::ranges::equal(run.first(lead), tokens.last(lead))) set_logits(logits, run.last(1), -INFINITY);
  }
  if (tokens.size() < (least_new_ > 0 ? given + least_new_ : least_length_)) set_logits(logits, stop_ids_, -INFINITY);
  if (tokens.size() == 1) force(logits, forced_first_);
  if (tokens.size() + 1 == most) force(logits, forced_last_);
  set_logits(logits, suppressed_, -INFINITY);
  const size_t first_free = given == 1 && !forced_first_.empty() ? 2 : given;
  if (tokens.size() == first_free) set_logits(logits, suppressed_at_first_, -INFINITY);
}

}  // namespace xg::text
