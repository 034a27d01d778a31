#include "tasks/text/tokenizer/pre_tokenizer.h"

#include <algorithm>

#include "tasks/text/common/unicode.h"
#include "tasks/text/tokenizer/byte_level.h"
#include "tasks/text/tokenizer/character_classes.h"
#include "tasks/text/tokenizer/pattern.h"
#include "tasks/text/tokenizer/steps.h"

namespace xg::text {
namespace {

// What becomes of a delimiter.
enum class Delimiter { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };
using Finder = std::function<void(std::string_view, std::vector<ByteRange>&)>;

Delimiter delimiter_named(std::string_view name) {
  static constexpr std::string_view kNames[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                                "Contiguous"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) refuse("the split behavior \"", name, "\" is not supported");
  return static_cast<Delimiter>(found - kNames);
}

Finder finding(Pattern pattern) {
  return [pattern](std::string_view text, std::vector<ByteRange>& matches) { pattern.find_all(text, matches); };
}

template <typename Predicate>
Finder finding_each(Predicate holds) {
  return [holds](std::string_view text, std::vector<ByteRange>& matches) {
    for (size_t at = 0; at < text.size();) {
      const size_t begin = at;
      if (holds(next_character(text, at))) matches.push_back({begin, at});
    }
  };
}

Finder finding_class(CharacterClass kind) {
  return finding_each([kind](char32_t c) { return is_in(kind, c); });
}

char32_t one_character(JsonValue value) {
  const std::string_view text = value.string();
  size_t at = 0;
  const char32_t character = text.empty() ? 0 : next_character(text, at);
  XG_REQUIRE(at > 0 && at == text.size(), '"', value.key(), "\" must be one character");
  return character;
}

bool joins(Delimiter delimiter, bool last_is_match, bool is_match) {
  if (delimiter == Delimiter::kMergedWithPrevious) return is_match && !last_is_match;
  if (delimiter == Delimiter::kMergedWithNext) return last_is_match && !is_match;
  return delimiter == Delimiter::kContiguous && last_is_match == is_match;
}

PreTokenizer::Step splitting(Finder find, Delimiter delimiter, bool invert = false) {
  return [=](const Words& in) {
    Words out;
    out.text.reserve(in.text.size());
    std::vector<ByteRange> matches;
    for (size_t i = 0; i < in.ends.size(); ++i) {
      const std::string_view word = in[i];
      size_t at = 0;
      bool last_is_match = false;
      const auto take = [&](size_t end, bool is_match) {
        if (!joins(delimiter, last_is_match, is_match)) out.end_word();
        if (!is_match || delimiter != Delimiter::kRemoved) {
          const size_t begin = in.begin_of(i) + at;
          if (begin < in.head) out.head = out.text.size() + std::min(in.head - begin, end - at);
          out.text += word.substr(at, end - at);
        }
        at = end;
        last_is_match = is_match;
      };
      matches.clear();
      find(word, matches);
      for (const auto [begin, end] : matches) {
        if (begin > at) take(begin, invert);
        take(end, !invert);
      }
      if (at < word.size()) take(word.size(), invert);
      out.end_word();
    }
    return out;
  };
}

// `rewrite` appends what a word becomes, and is told whether that begins the whole text.
template <typename Rewrite>
PreTokenizer::Step rewriting(Rewrite rewrite) {
  return [rewrite](const Words& in) {
    Words out;
    for (size_t i = 0; i < in.ends.size(); ++i) {
      const bool is_first = in.begin_of(i) < in.head;
      if (is_first) out.head = out.text.size() + 1;
      rewrite(out.text, in[i], is_first);
      out.end_word();
    }
    return out;
  };
}

PreTokenizer::Step marking_spaces(std::string mark, std::string_view scheme) {
  const bool always = scheme == "always", at_first = scheme == "first";
  return rewriting([=](std::string& out, std::string_view word, bool is_first) {
    if ((always || (at_first && is_first)) && word[0] != ' ' && !word.starts_with(mark)) out += mark;
    for (const char byte : word) byte == ' ' ? out += mark : out += byte;
  });
}

}  // namespace

PreTokenizer::PreTokenizer(JsonValue config) {
  for (const JsonValue step : steps_of(config, "pretokenizers")) add_step(step);
}

void PreTokenizer::add_step(JsonValue config) {
  const std::string_view type = config["type"].string();
  const auto add = [&](Step step) { steps_.push_back(std::move(step)); };
  const auto split_at = [&](JsonValue character, Delimiter delimiter) {
    add(splitting(finding_each([wanted = one_character(character)](char32_t c) { return c == wanted; }), delimiter));
  };
  if (type == "ByteLevel") {
    if (config["add_prefix_space"].boolean()) add(marking_spaces(" ", "always"));
    if (config["use_regex"].boolean_or(true)) {
      const Pattern words(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
      add(splitting(finding(words), Delimiter::kIsolated));
    }
    add(rewriting([](std::string& out, std::string_view word, bool) {
      for (const uint8_t byte : word) append_character(out, kCharacterOfByte[byte]);
    }));
  } else if (type == "Split") {
    add(splitting(finding(Pattern(config["pattern"])), delimiter_named(config["behavior"].string()),
                  config["invert"].boolean()));
  } else if (type == "Metaspace") {
    std::string mark;
    append_character(mark, one_character(config["replacement"]));
    add(marking_spaces(mark, prepend_scheme(config)));
    if (config["split"].boolean_or(true)) split_at(config["replacement"], Delimiter::kMergedWithNext);
  } else if (type == "CharDelimiterSplit") {
    split_at(config["delimiter"], Delimiter::kRemoved);
  } else if (type == "Digits") {
    add(splitting(finding_class(CharacterClass::kNumeric),
                  config["individual_digits"].boolean() ? Delimiter::kIsolated : Delimiter::kContiguous));
  } else if (type == "Punctuation") {
    add(splitting(finding_class(CharacterClass::kPunctuation),
                  delimiter_named(config["behavior"].string_or("Isolated"))));
  } else if (type == "WhitespaceSplit" || type == "Whitespace" || type == "BertPreTokenizer") {
    add(splitting(finding_each(is_white_space), Delimiter::kRemoved));
    if (type == "Whitespace") add(splitting(finding_class(CharacterClass::kWord), Delimiter::kContiguous));
    if (type == "BertPreTokenizer") add(splitting(finding_class(CharacterClass::kPunctuation), Delimiter::kIsolated));
  } else {
    refuse("the pre-tokenizer \"", type, "\" is not supported");
  }
}

Words PreTokenizer::operator()(std::string_view text, size_t head) const {
  Words words{std::string(text), {}, head};
  words.end_word();
  for (const Step& step : steps_) {
    words = step(words);
    check_growth(words.text.size(), text.size());
  }
  return words;
}

}  // namespace xg::text
