#include "tasks/text/generation/generator.h"

#include <algorithm>

#include "tasks/core.h"
#include "tasks/text/generation/saved_conversation.h"

namespace xg::text {
namespace {

void check_stop_strings(const xnng_generate_options& options) {
  for (size_t i = 0; i < options.stop_count; ++i) {
    const bool has_text = options.stop != nullptr && options.stop[i] != nullptr && *options.stop[i] != '\0';
    if (!has_text || (*options.stop[i] & 0xC0) == 0x80)
      fail(Code::kInvalidArgument, "a stop string must be some UTF-8 text");
  }
}

}  // namespace

Generator::Generator(const xnng_model* model, const xnng_session_options* options)
    : description_(tasks::read_task(model, "generate").root()),
      tokenizer_(tasks::require_blob(model, "tokenizer.json")),
      template_sources_{tasks::read_blob(model, "chat_template.jinja"), tasks::read_blob(model, "tool_template.jinja")},
      model_(model, options, description_.rewind) {}

std::vector<int32_t> Generator::encode(const Conversation& conversation) {
  const size_t which = conversation.has_tools() && template_sources_[1] ? 1 : 0;
  if (!template_sources_[which])
    refuse("the model has no chat template, so it takes no messages; give it a prompt to continue");
  if (conversation.is_empty()) fail(Code::kInvalidArgument, "there are no messages");
  if (!templates_[which]) templates_[which].emplace(*template_sources_[which]);
  return tokenizer_.encode_whole(templates_[which]->render(conversation.json(), description_.variables), false);
}

std::optional<Grammar> Generator::make_grammar(const char* schema) {
  if (schema == nullptr) return std::nullopt;
  if (!grammars_) grammars_.emplace(tokenizer_, model_.vocabulary(), description_.rules.stop_ids());
  return grammars_->compile(schema);
}

void Generator::start(xnng_prompt kind, std::string_view prompt, const xnng_generate_options& given) {
  if (static_cast<unsigned>(kind) > XNNG_PROMPT_RAW) fail(Code::kInvalidArgument, "there is no such kind of prompt");
  const xnng_generate_options options = with_defaults(given, description_);
  check_stop_strings(options);
  end_answer();
  is_cancelled_ = false;

  const bool converses = kind != XNNG_PROMPT_RAW && (kind != XNNG_PROMPT_USER || template_sources_[0]);
  Conversation next = kind == XNNG_PROMPT_MESSAGES ? Conversation(prompt)
                      : kind == XNNG_PROMPT_TURN   ? conversation_
                                                   : Conversation();
  if (converses && kind != XNNG_PROMPT_MESSAGES) next.add("user", prompt);
  std::vector<int32_t> ids =
      converses ? encode(next)
                : tokenizer_.encode_whole(
                      {std::string(prompt), std::vector<bool>(prompt.size(), kind != XNNG_PROMPT_RAW)}, true);

  // Dropping a turn moves every later token, which must then be computed again. So it makes room for several answers.
  const size_t context = description_.context;
  const auto reserve = static_cast<size_t>(std::min(options.max_tokens.value, static_cast<double>(context) / 4));
  size_t dropped = 0;
  if (kind == XNNG_PROMPT_TURN && ids.size() + reserve > context) {
    for (size_t count = 0; ids.size() > context / 2 && (count = next.drop_oldest_turn()) > 0; ids = encode(next))
      dropped += count;
  }
  if (ids.empty()) fail(Code::kInvalidArgument, "the prompt is empty");
  if (ids.size() > context) {
    fail(Code::kInvalidArgument, "the prompt has ", ids.size(), " tokens, but the model's context holds ", context,
         "; shorten it, or export the model with a larger --context");
  }

  answer_ = std::make_unique<Answer>(model_, tokenizer_, description_, ids, options, make_grammar(options.json_schema));
  dropped_messages_ = dropped;
  awaits_answer_ = converses;
  if (converses) conversation_ = std::move(next);
}

std::string Generator::next() {
  if (answer_ == nullptr) fail(Code::kInvalidArgument, "no answer has been started");
  try {
    std::string piece = answer_->next(is_cancelled_);
    if (answer_->has_stopped()) end_answer();
    return piece;
  } catch (...) {
    end_answer();
    throw;
  }
}

void Generator::end_answer() {
  if (answer_ != nullptr) answer_->stop("cancelled");
  if (std::exchange(awaits_answer_, false)) conversation_.add("assistant", answer_->text());
}

std::optional<xnng_answer> Generator::answer() const {
  if (answer_ == nullptr) return std::nullopt;
  xnng_answer report = answer_->report();
  report.dropped_messages = dropped_messages_;
  return report;
}

void Generator::set_conversation(Conversation conversation) {
  end_answer();
  conversation_ = std::move(conversation);
}

std::string Generator::save() {
  if (description_.has_encoder()) refuse("a model with an encoder keeps no conversation to save");
  end_answer();
  return write_saved({conversation_, model_.save()});
}

void Generator::restore(std::string_view saved) {
  SavedConversation parts = read_saved(saved);
  end_answer();
  model_.restore(parts.cache);
  conversation_ = std::move(parts.conversation);
}

}  // namespace xg::text
