#include "tasks/text/grammar/grammar.h"

#include "base/error.h"

#ifdef XG_JSON_SCHEMA

#include <xgrammar/compiler.h>
#include <xgrammar/matcher.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tasks/text/grammar/schema.h"

// xgrammar is built to leave these to us. It warns of what it goes on to ignore, so a warning is a refusal.
namespace xgrammar {
namespace {
thread_local std::string latest_warning;
}

[[noreturn]] void LogFatalImpl(const std::string&, int, const std::string& message) {
  xg::fail(xg::Code::kInvalidArgument, message);
}
void LogMessageImpl(const std::string&, int, int, const std::string& message) { latest_warning = message; }
}  // namespace xgrammar

namespace xg::text {
namespace {

// xgrammar has a second way to compile a pattern, for those that the first cannot take, and that one forgets about
// JSON.
bool stays_in_string(const std::string& pattern) {
  const nlohmann::json schema = {{"type", "string"}, {"pattern", pattern}};
  return xgrammar::Grammar::FromJSONSchema(schema.dump()).ToString().find("\", json_string=true)") != std::string::npos;
}

}  // namespace

struct Grammar::Matcher {
  xgrammar::GrammarMatcher matcher;
  std::vector<int32_t> allowed;  // A bit for each token.
};

struct GrammarCompiler::Compiler {
  xgrammar::GrammarCompiler compiler;
};

GrammarCompiler::GrammarCompiler(const Tokenizer& tokenizer, size_t logit_count, std::span<const int32_t> stop_ids) {
  constexpr int64_t kCacheBytes = 16 << 20;
  std::vector<std::string> spellings(logit_count);
  for (size_t id = 0; id < logit_count; ++id) {
    spellings[id] = tokenizer.bytes_of(static_cast<int32_t>(id));
    // One line of JSON holds no control character, though xgrammar lets them into strings of a bounded length.
    if (std::ranges::any_of(spellings[id], [](unsigned char byte) { return byte < ' '; })) spellings[id].clear();
  }
  const xgrammar::TokenizerInfo vocabulary(spellings, xgrammar::VocabType::RAW, std::nullopt,
                                           std::vector<int32_t>(stop_ids.begin(), stop_ids.end()));
  compiler_ = std::make_shared<Compiler>(Compiler{{vocabulary, 1, true, kCacheBytes, true}});
}

Grammar GrammarCompiler::compile(std::string_view schema) {
  return within("JSON schema", [&] {
    xgrammar::latest_warning.clear();
    // One fixed layout: where white space is free, a model can go on writing it for ever.
    const xgrammar::CompiledGrammar compiled =
        compiler_->compiler.CompileJSONSchema(enforceable_schema(schema, stays_in_string), false);
    if (!xgrammar::latest_warning.empty()) {
      compiler_->compiler.ClearCache();
      refuse("it cannot be enforced: ", xgrammar::latest_warning.substr(0, xgrammar::latest_warning.find(';')));
    }
    Grammar grammar;
    grammar.matcher_ = std::make_shared<Grammar::Matcher>(Grammar::Matcher{compiled});
    return grammar;
  });
}

bool Grammar::mask(std::span<float> logits) {
  std::vector<int32_t>& allowed = matcher_->allowed;
  int64_t words = xgrammar::GetBitmaskSize(static_cast<int>(logits.size()));
  allowed.resize(words);
  DLTensor tensor = {allowed.data(), {kDLCPU, 0}, 1, xgrammar::GetBitmaskDLType(), &words};
  matcher_->matcher.FillNextTokenBitmask(&tensor);
  bool allows_any = false;
  for (size_t id = 0; id < logits.size(); ++id) {
    const bool is_allowed = (allowed[id / 32] >> id % 32 & 1) != 0;
    logits[id] = is_allowed ? logits[id] : -INFINITY;
    allows_any |= is_allowed;
  }
  if (!allows_any && !matcher_->matcher.IsCompleted()) refuse("no token of the model can continue the JSON");
  return allows_any;
}

void Grammar::accept(int32_t id) {
  if (!matcher_->matcher.AcceptToken(id)) fail(Code::kInternal, "token ", id, " does not follow the JSON schema");
}

}  // namespace xg::text

#else

namespace xg::text {

GrammarCompiler::GrammarCompiler(const Tokenizer&, size_t, std::span<const int32_t>) {}
Grammar GrammarCompiler::compile(std::string_view) { refuse("this build was made without XNNGRAPH_JSON_SCHEMA"); }
bool Grammar::mask(std::span<float>) { return true; }
void Grammar::accept(int32_t) {}

}  // namespace xg::text

#endif
