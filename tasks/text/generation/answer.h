#pragma once

#include <xnngraph/text.h>

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "tasks/text/generation/language_model.h"
#include "tasks/text/generation/lookup.h"
#include "tasks/text/generation/sampler.h"
#include "tasks/text/generation/stop_strings.h"
#include "tasks/text/grammar/grammar.h"
#include "tasks/text/tokenizer/tokenizer.h"

namespace xg::text {

// One prompt's answer, as it is generated. All that it refers to must outlive it.
class Answer {
 public:
  // Every setting of `options` is set. `prompt` is not empty, and fits the context.
  Answer(LanguageModel& model, const Tokenizer& tokenizer, const Description& description,
         const std::vector<int32_t>& prompt, const xnng_generate_options& options, std::optional<Grammar> grammar);

  // More text; or nothing, once it has stopped.
  std::string next(const std::atomic<bool>& is_cancelled);
  void stop(const char* reason);

  bool has_stopped() const { return *figures_.stop != '\0'; }
  const std::string& text() const { return text_; }
  xnng_answer report() const;

 private:
  void encode();
  void prefill();
  void decode();
  void take_token(std::span<const float> logits);

  LanguageModel& model_;
  const Description& description_;
  std::vector<int32_t> source_;  // For an encoder, until it has read them.
  std::vector<int32_t> tokens_;  // The given ones, and then the new ones. The model lacks at least the last.
  size_t given_tokens_;
  size_t most_tokens_;
  bool speculates_;
  Sampler sampler_;
  Lookup lookup_;
  std::optional<Grammar> grammar_;
  StreamDecoder stream_;
  StopStrings stop_strings_;

  std::vector<float> row_;
  std::string text_;
  size_t given_ = 0;  // Of the text.
  xnng_answer figures_;
  bool has_begun_ = false;
  size_t decoded_ = 0;
  double prefill_seconds_ = 0;
  double decode_seconds_ = 0;
};

}  // namespace xg::text
