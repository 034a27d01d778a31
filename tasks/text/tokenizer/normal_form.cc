// Unicode's normal forms, from utf8proc's data on single characters. Its own ordering of marks takes quadratic time,
// and it knows characters that the wheel leaves alone.

#include <utf8proc.h>

#include <algorithm>

#include "tasks/text/tokenizer/character_classes.h"
#include "tasks/text/tokenizer/normalizer.h"

namespace xg::text {
namespace {

struct FormCharacter {
  char32_t code;
  uint8_t combining_class;
  char origin;
};

std::vector<FormCharacter> decompose(const TracedText& in, bool is_compatible) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  std::vector<FormCharacter> out;
  out.reserve(in.text.size());
  for (size_t at = 0; at < in.text.size();) {
    const size_t begin = at;
    int32_t parts[32];  // U+FDFA has the most, 18.
    parts[0] = next_character(in.text, at);
    const bool decomposes = is_in(CharacterClass::kDecomposing, parts[0]);
    const auto count = decomposes ? utf8proc_decompose_char(parts[0], parts, 32, options, nullptr) : 1;
    for (int i = 0; i < count; ++i) {
      const bool combines = is_in(CharacterClass::kCombining, parts[i]);
      const uint8_t combining_class = combines ? utf8proc_get_property(parts[i])->combining_class : 0;
      out.push_back({static_cast<char32_t>(parts[i]), combining_class, in.origin_of(begin, at)});
    }
  }
  for (auto run = out.begin(); run != out.end();) {
    const auto end = std::find_if(run + 1, out.end(), [](const FormCharacter& c) { return c.combining_class == 0; });
    if (end - run > 2 || (end - run == 2 && run->combining_class != 0)) {
      std::stable_sort(run, end, [](const auto& a, const auto& b) { return a.combining_class < b.combining_class; });
    }
    run = end;
  }
  return out;
}

// Zero if the two do not compose.
char32_t composite_of(char32_t starter, char32_t next) {
  // utf8proc takes U+11A7 for a final consonant of Hangul, and drops it.
  if (next < 0x300 || next == 0x11A7) return 0;
  int32_t pair[] = {static_cast<int32_t>(starter), static_cast<int32_t>(next)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  return utf8proc_normalize_utf32(pair, 2, options) == 1 && is_in(CharacterClass::kDecomposing, pair[0]) ? pair[0] : 0;
}

void compose(std::vector<FormCharacter>& text) {
  size_t size = 0, starter = SIZE_MAX;
  for (const FormCharacter next : text) {
    if (starter != SIZE_MAX && (starter + 1 == size || text[size - 1].combining_class < next.combining_class)) {
      if (const char32_t composite = composite_of(text[starter].code, next.code)) {
        text[starter].code = composite;
        text[starter].origin |= next.origin;
        continue;
      }
    }
    if (next.combining_class == 0) starter = size;
    text[size++] = next;
  }
  text.resize(size);
}

}  // namespace

Normalizer::Step normal_form(bool is_compatible, bool is_composed) {
  return [=](const TracedText& in) {
    if (std::all_of(in.text.begin(), in.text.end(), [](uint8_t byte) { return byte < 0x80; })) return in;
    std::vector<FormCharacter> characters = decompose(in, is_compatible);
    if (is_composed) compose(characters);
    TracedText out;
    for (const FormCharacter& character : characters) {
      append_character(out.text, character.code);
      out.trace(character.origin);
    }
    return out;
  };
}

}  // namespace xg::text
