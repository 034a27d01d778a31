#pragma once

#include <xnngraph/text.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tasks/text/generation/answer.h"
#include "tasks/text/generation/conversation.h"
#include "tasks/text/template/chat_template.h"

namespace xg::text {

// What text.h calls a generator. Failures are thrown.
class Generator {
 public:
  Generator(const xnng_model* model, const xnng_session_options* options);

  void start(xnng_prompt kind, std::string_view prompt, const xnng_generate_options& options);
  std::string next();  // Empty at the end.
  void cancel() { is_cancelled_ = true; }
  std::optional<xnng_answer> answer() const;

  const Conversation& conversation() const { return conversation_; }
  void set_conversation(Conversation conversation);

  std::string save();
  void restore(std::string_view saved);

 private:
  std::vector<int32_t> encode(const Conversation& conversation);
  std::optional<Grammar> make_grammar(const char* schema);
  void end_answer();

  Description description_;
  Tokenizer tokenizer_;
  // The usual one, and one for tools. They are parsed when first needed, since a raw prompt needs neither.
  std::optional<std::string> template_sources_[2];
  std::optional<ChatTemplate> templates_[2];
  std::optional<GrammarCompiler> grammars_;
  LanguageModel model_;

  Conversation conversation_;
  std::unique_ptr<Answer> answer_;
  bool awaits_answer_ = false;  // The conversation does.
  size_t dropped_messages_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace xg::text
