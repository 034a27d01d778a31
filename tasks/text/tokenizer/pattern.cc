#include "tasks/text/tokenizer/pattern.h"

#include <pcre2.h>

#include <algorithm>

#include "base/error.h"
#include "tasks/text/common/unicode.h"

namespace xg::text {
namespace {

// Rewrites what PCRE2 would read otherwise than Oniguruma, or refuses it.
class RegexTranslator {
 public:
  explicit RegexTranslator(std::string_view regex) : regex_(regex) {}

  std::string translate() {
    while (at_ < regex_.size()) {
      if (take("\\")) {
        escape();
      } else if (depth_ > 0) {
        in_class();
      } else if (take("[")) {
        depth_ = 1;
        out_ += take("^") ? "[^" : "[";
        if (take("]")) out_ += "\\]";
      } else {
        outside_class();
      }
    }
    return out_;
  }

 private:
  bool take(std::string_view text) {
    const bool found = regex_.substr(at_).starts_with(text);
    if (found) at_ += text.size();
    return found;
  }
  [[noreturn]] void unsupported(std::string_view what) {
    refuse("the pattern \"", regex_, "\" uses ", what, ", which is not supported");
  }

  void escape() {
    XG_REQUIRE(at_ < regex_.size(), "the pattern \"", regex_, "\" ends with a backslash");
    const char letter = regex_[at_++];
    if (letter == 's' || letter == 'S') {
      out_ += letter == 's' ? "\\p{White_Space}" : "\\P{White_Space}";
    } else if (letter == 'w' || (letter == 'W' && depth_ == 0)) {
      // Outside a class, Oniguruma also counts the superscripts and fractions of Latin-1.
      const std::string_view word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
      out_ += depth_ > 0 ? cat(word) : cat(letter == 'w' ? "[" : "[^", word, R"(\xB2\xB3\xB9\xBC-\xBE])");
    } else if (letter == 'u') {
      out_ += cat("\\x{", regex_.substr(at_, 4), "}");
      at_ = std::min(at_ + 4, regex_.size());
    } else if ((letter == 'p' || letter == 'P') && take("{")) {
      // PCRE2 would take a bare script's name to include its extensions.
      const bool is_category = regex_.find('}', at_) <= at_ + 2;
      out_ += cat('\\', letter, is_category ? "{" : "{sc:");
      while (at_ < regex_.size() && out_.back() != '}') out_ += regex_[at_++];
    } else if (std::string_view("BCEGHKLNOPQRUVWXYbcghklopvy0123456789").find(letter) != std::string_view::npos) {
      unsupported(cat('\\', letter));
    } else {
      out_ += cat('\\', letter);
    }
  }

  // A class within a class is their union.
  void in_class() {
    for (const std::string_view refused : {"&&", "[^", "[:"}) {
      if (take(refused)) unsupported(cat(refused, " within a class"));
    }
    const char letter = regex_[at_++];
    depth_ += (letter == '[') - (letter == ']');
    if (depth_ == 0 || (letter != '[' && letter != ']')) out_ += letter;
  }

  void outside_class() {
    if (take("(*")) unsupported("(*");
    for (const std::string_view group : {"(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>", "(?i:"}) {
      if (take(group)) return void(out_ += group);
    }
    if (at_ == 0 && take("(?i)")) return void(out_ += "(?i)");
    if (take("(?")) unsupported(cat("(?", regex_.substr(at_, 1)));
    const size_t brace = regex_[at_] == '{' ? regex_.find('}', at_) : std::string_view::npos;
    if (brace != std::string_view::npos) {
      // These repeat a repetition there, and are possessive or lazy here.
      const std::string_view next = regex_.substr(brace + 1, 1);
      if (next == "+" || (next == "?" && regex_.find(',', at_) > brace)) unsupported(cat("}", next));
    }
    out_ += regex_[at_++];
  }

  std::string_view regex_;
  std::string out_;
  size_t at_ = 0;
  int depth_ = 0;
};

std::string pcre2_message(int error) {
  PCRE2_UCHAR message[128] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

std::shared_ptr<void> compile_regex(std::string_view regex) {
  XG_REQUIRE(regex.size() <= 16384, "a pattern of ", regex.size(), " bytes is too long");
  const std::string translated = "(*LF)" + RegexTranslator(regex).translate();
  int error;
  size_t offset;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                                   PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr);
  if (!code) refuse("cannot read the pattern \"", regex, "\": ", pcre2_message(error));
  return {code, pcre2_code_free};
}

}  // namespace

Pattern::Pattern(std::string_view regex) : source_(regex), code_(compile_regex(regex)) {}

Pattern::Pattern(JsonValue config) {
  if (config["Regex"].is_null()) {
    source_ = config["String"].string();
    if (source_.empty()) refuse("an empty pattern is not supported");
  } else {
    *this = Pattern(config["Regex"].string());
  }
}

void Pattern::find_all(std::string_view text, std::vector<ByteRange>& matches) const {
  if (!code_) {
    for (size_t at = 0; (at = text.find(source_, at)) != std::string_view::npos; at += source_.size()) {
      matches.push_back({at, at + source_.size()});
    }
    return;
  }
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(pcre2_match_data_create(1, nullptr),
                                                                            pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!data || !context) throw std::bad_alloc();
  // One match may back out of the whole text a few times, as of a run of spaces, but may not run away.
  pcre2_set_match_limit(context.get(), std::min<uint64_t>(100'000 + uint64_t{32} * text.size(), UINT32_MAX));
  pcre2_set_heap_limit(context.get(), 256 << 10);  // In KiB. PCRE2 backtracks on the heap, not the stack.

  size_t last_end = SIZE_MAX;
  for (size_t at = 0; at <= text.size();) {
    const int result =
        pcre2_match(static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                    at, PCRE2_NO_UTF_CHECK, data.get(), context.get());
    if (result == PCRE2_ERROR_NOMATCH) return;
    if (result < 0) refuse("the pattern \"", source_, "\" cannot be matched on this text: ", pcre2_message(result));
    const size_t* found = pcre2_get_ovector_pointer(data.get());
    if (found[0] == found[1] && found[1] == last_end) {
      if (at == text.size()) return;
      next_character(text, at);
    } else {
      matches.push_back({found[0], found[1]});
      at = last_end = found[1];
      if (at == text.size()) return;
    }
  }
}

}  // namespace xg::text
