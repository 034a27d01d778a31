#include "tasks/text/tokenizer/normalizer.h"

#include "tasks/text/tokenizer/character_classes.h"
#include "tasks/text/tokenizer/pattern.h"
#include "tasks/text/tokenizer/steps.h"

namespace xg::text {
namespace {

// `rule` appends what a character becomes.
Normalizer::Step by_character(void (*rule)(std::string&, char32_t)) {
  return [rule](const TracedText& in) {
    TracedText out;
    for (size_t at = 0; at < in.text.size();) {
      const size_t begin = at;
      rule(out.text, next_character(in.text, at));
      out.trace(in.origin_of(begin, at));
    }
    return out;
  };
}

template <CharacterClass kDropped>
void drop_class(std::string& out, char32_t c) {
  if (!is_in(kDropped, c)) append_character(out, c);
}

void clean_for_bert(std::string& out, char32_t c) {
  if (!is_in(CharacterClass::kUnclean, c)) append_character(out, is_white_space(c) ? ' ' : c);
}

void space_ideograph(std::string& out, char32_t c) {
  static constexpr char32_t kIdeographs[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                                {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                                {0x2F800, 0x2FA1F}};
  bool is_ideograph = false;
  for (const auto& [first, last] : kIdeographs) is_ideograph |= c >= first && c <= last;
  if (is_ideograph) out += ' ';
  append_character(out, c);
  if (is_ideograph) out += ' ';
}

void clean_for_nmt(std::string& out, char32_t c) {
  static constexpr std::u32string_view kSpaces =
      U"\t\n\f\r\x1680\x200B\x200C\x200D\x200E\x200F\x2028\x2029\x2581\xFEFF\xFFFD";
  if (kSpaces.find(c) != std::u32string_view::npos) {
    out += ' ';
  } else if (c == 0 || (c >= 0x20 && c != 0x7F && c != 0x8F && c != 0x9F)) {
    append_character(out, c);
  }
}

Normalizer::Step replacing(Pattern pattern, std::string content) {
  return [pattern, content](const TracedText& in) {
    std::vector<ByteRange> matches;
    pattern.find_all(in.text, matches);
    TracedText out;
    size_t at = 0;
    for (const auto [begin, end] : matches) {
      out.append(in, at, begin);
      out.append(content, in.origin_of(begin, end));
      at = end;
    }
    out.append(in, at, in.text.size());
    return out;
  };
}

Normalizer::Step stripping(bool left, bool right) {
  return [=](const TracedText& in) {
    size_t begin = 0, end = in.text.size();
    while (left && begin < end && is_white_space(character_at(in.text, begin))) next_character(in.text, begin);
    while (right && begin < end && is_white_space(character_at(in.text, previous_character(in.text, end)))) {
      end = previous_character(in.text, end);
    }
    return in.slice(begin, end);
  };
}

Normalizer::Step prepending(std::string prefix) {
  return [prefix](const TracedText& in) {
    TracedText out;
    // The prefix is not the user's, so it cannot keep a special token from being read.
    out.append(prefix, in.origins[0] & TracedText::kFromStart);
    out.append(in, 0, in.text.size());
    return out;
  };
}

}  // namespace

Normalizer::Normalizer(JsonValue config) {
  for (const JsonValue step : steps_of(config, "normalizers")) add_step(step);
}

void Normalizer::add_step(JsonValue config) {
  const std::string_view type = config["type"].string();
  const auto add = [&](Step step) { steps_.push_back(std::move(step)); };
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    add(normal_form(type[2] == 'K', type.back() == 'C'));
  } else if (type == "Lowercase") {
    add(by_character(append_lowercase));
  } else if (type == "StripAccents") {
    add(by_character(drop_class<CharacterClass::kMark>));
  } else if (type == "Nmt") {
    add(by_character(clean_for_nmt));
  } else if (type == "Replace") {
    add(replacing(Pattern(config["pattern"]), short_string(config["content"])));
  } else if (type == "Strip") {
    add(stripping(config["strip_left"].boolean(), config["strip_right"].boolean()));
  } else if (type == "Prepend") {
    add(prepending(short_string(config["prepend"])));
  } else if (type == "Precompiled") {
    add(precompiled_normalizer(config["precompiled_charsmap"].string()));
  } else if (type == "BertNormalizer") {
    const bool lowercase = config["lowercase"].boolean();
    if (config["clean_text"].boolean()) add(by_character(clean_for_bert));
    if (config["handle_chinese_chars"].boolean()) add(by_character(space_ideograph));
    if (config["strip_accents"].boolean_or(lowercase)) {
      add(normal_form(false, false));
      add(by_character(drop_class<CharacterClass::kNonspacing>));
    }
    if (lowercase) add(by_character(append_lowercase));
  } else {
    refuse("the normalizer \"", type, "\" is not supported");
  }
}

TracedText Normalizer::operator()(TracedText text) const {
  const size_t size = text.text.size();
  for (const Step& step : steps_) {
    if (text.text.empty()) break;
    text = step(text);
    check_growth(text.text.size(), size);
  }
  return text;
}

}  // namespace xg::text
