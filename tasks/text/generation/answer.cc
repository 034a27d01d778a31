#include "tasks/text/generation/answer.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace xg::text {

Answer::Answer(LanguageModel& model, const Tokenizer& tokenizer, const Description& description,
               const std::vector<int32_t>& prompt, const xnng_generate_options& options, std::optional<Grammar> grammar)
    : model_(model),
      description_(description),
      source_(description.has_encoder() ? prompt : std::vector<int32_t>()),
      tokens_(description.has_encoder() ? description.start_ids : prompt),
      given_tokens_(tokens_.size()),
      most_tokens_(tokens_.size() + static_cast<size_t>(std::min<double>(options.max_tokens.value, INT32_MAX))),
      speculates_(!options.no_speculation),
      sampler_(options, tokens_),
      grammar_(std::move(grammar)),
      stream_(tokenizer, tokens_),
      stop_strings_({options.stop, options.stop + options.stop_count}),
      figures_{.prompt_tokens = prompt.size(), .stop = tokens_.size() == most_tokens_ ? "max_tokens" : ""} {}

std::string Answer::next(const std::atomic<bool>& is_cancelled) {
  while (!has_stopped() && given_ == text_.size()) {
    const auto start = std::chrono::steady_clock::now();
    const bool is_prompt = tokens_.size() == given_tokens_;
    if (is_cancelled) {
      stop("cancelled");
    } else if (!source_.empty()) {
      encode();
    } else if (is_prompt) {
      prefill();
    } else {
      decode();
    }
    (is_prompt ? prefill_seconds_ : decode_seconds_) +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return text_.substr(std::exchange(given_, text_.size()));
}

void Answer::encode() {
  model_.encode([&](tasks::Session& session) {
    std::ranges::copy(source_, session.input<int64_t>(0, {1, std::ssize(source_)}).begin());
  });
  source_.clear();
}

// One call's worth of the prompt.
void Answer::prefill() {
  if (!std::exchange(has_begun_, true)) {
    model_.keep_prefix(Tokens(tokens_).first(tokens_.size() - 1));  // The last one's logits are needed again.
    figures_.reused_tokens = model_.tokens().size();
  }
  // An edited or repeated prompt most often parts from this one near its end, where the template closes the message.
  constexpr size_t kTail = 8;
  const Tokens rest = Tokens(tokens_).subspan(model_.tokens().size());
  const size_t tail = description_.rewind.ring == SIZE_MAX ? 0 : kTail;
  const size_t length = model_.call_length(rest.size() > tail ? rest.size() - tail : rest.size());
  const std::span<const float> logits = model_.feed(rest.first(length), 1);
  if (length == rest.size()) return take_token(logits);
  if (rest.size() - length == tail) model_.mark();
}

// The last token, and a guess at those after it. Each is chosen as without the guess, which only supplies its logits.
void Answer::decode() {
  const size_t room = std::min(most_tokens_ - 1, description_.context) - tokens_.size();
  const Tokens guess = speculates_ ? lookup_.guess(tokens_, std::min(room, model_.most_rows() - 1)) : Tokens();
  std::vector<int32_t> call = {tokens_.back()};
  call.insert(call.end(), guess.begin(), guess.end());
  const std::span<const float> logits = model_.feed(call, call.size());
  size_t used = 0;
  do {
    take_token(logits.subspan(used * model_.vocabulary(), model_.vocabulary()));
  } while (++used < call.size() && !has_stopped() && tokens_.back() == call[used]);
  model_.take_back(call.size() - used);
  lookup_.learn(call.size() - 1, used - 1);
  decoded_ += used;
}

void Answer::take_token(std::span<const float> logits) {
  row_.assign(logits.begin(), logits.end());
  if (!grammar_) description_.rules.apply(row_, tokens_, given_tokens_, most_tokens_);
  if (grammar_ && !grammar_->mask(row_)) return stop("end");
  const int32_t id = sampler_.choose(row_);
  if (description_.rules.stops_at(id)) return stop("end");
  if (grammar_) grammar_->accept(id);
  tokens_.push_back(id);
  text_ += stop_strings_.push(stream_.push(id));
  if (stop_strings_.has_stopped()) return stop("stop_string");
  if (tokens_.size() == most_tokens_) return stop("max_tokens");
  if (tokens_.size() > description_.context) stop("context_full");
}

void Answer::stop(const char* reason) {
  if (has_stopped()) return;
  text_ += stop_strings_.push(stream_.finish());
  text_ += stop_strings_.finish();
  figures_.stop = reason;
}

xnng_answer Answer::report() const {
  const auto rate = [](size_t tokens, double seconds) {
    return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
  };
  xnng_answer answer = figures_;
  answer.text = text_.c_str();
  answer.text_bytes = text_.size();
  answer.tokens = tokens_.data() + given_tokens_;
  answer.token_count = tokens_.size() - given_tokens_;
  const size_t read = description_.has_encoder() && source_.empty() ? answer.prompt_tokens : model_.tokens().size();
  const size_t computed = std::clamp(read, answer.reused_tokens, answer.prompt_tokens) - answer.reused_tokens;
  answer.prefill_tokens_per_second = rate(computed, prefill_seconds_);
  answer.decode_tokens_per_second = rate(decoded_, decode_seconds_);
  return answer;
}

}  // namespace xg::text
