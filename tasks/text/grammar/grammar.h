#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tasks/text/tokenizer/tokenizer.h"

namespace xg::text {

// Keeps one answer to the JSON that a schema allows.
class Grammar {
 public:
  // Rules out the tokens that cannot come next. False if the JSON is whole and no token may follow.
  bool mask(std::span<float> logits);
  void accept(int32_t id);

 private:
  friend class GrammarCompiler;
  struct Matcher;
  std::shared_ptr<Matcher> matcher_;
};

// Holds the vocabulary in the form that grammars need, and the latest schemas.
class GrammarCompiler {
 public:
  GrammarCompiler(const Tokenizer& tokenizer, size_t logit_count, std::span<const int32_t> stop_ids);

  Grammar compile(std::string_view schema);

 private:
  struct Compiler;
  std::shared_ptr<Compiler> compiler_;
};

}  // namespace xg::text
