#pragma once

// Characters as the tokenizers wheel classes them. Its parts follow Unicode versions from 8 to 17, so no one library
// agrees with it, and a character classed otherwise would give other ids.

namespace xg::text {

enum class CharacterClass { kUnclean, kNonspacing, kMark, kPunctuation, kNumeric, kWord, kDecomposing, kCombining };

bool is_in(CharacterClass kind, char32_t character);

}  // namespace xg::text
