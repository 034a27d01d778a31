#include "tasks/text/tokenizer/character_classes.h"

#include <algorithm>
#include <span>

namespace xg::text {
namespace {

#include "tasks/text/tokenizer/character_classes.inc"

constexpr std::span<const char32_t> kEdges[] = {kUncleanEdges, kNonspacingEdges, kMarkEdges,        kPunctuationEdges,
                                                kNumericEdges, kWordEdges,       kDecomposingEdges, kCombiningEdges};

}  // namespace

bool is_in(CharacterClass kind, char32_t character) {
  const std::span<const char32_t> edges = kEdges[static_cast<int>(kind)];
  size_t passed = 0;
  if (character < 0x80) {
    while (edges[passed] <= character) ++passed;
  } else {
    passed = std::upper_bound(edges.begin(), edges.end(), character) - edges.begin();
  }
  return passed % 2 == 1;
}

}  // namespace xg::text
