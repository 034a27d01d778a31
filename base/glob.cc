#include "base/glob.h"

namespace xg {
namespace {

bool is_in_set(std::string_view set, char letter) {
  for (size_t i = 0; i < set.size(); ++i) {
    const char first = set[i];
    if (i + 2 < set.size() && set[i + 1] == '-') i += 2;
    if (first <= letter && letter <= set[i]) return true;
  }
  return false;
}

// The length of the pattern's first item if that matches the letter, and else 0.
size_t match_letter(std::string_view pattern, char letter) {
  if (pattern.starts_with('[')) {
    const bool is_negated = pattern.starts_with("[!") || pattern.starts_with("[^");
    const size_t first = is_negated ? 2 : 1;
    if (const size_t end = pattern.find(']', first + 1); end != std::string_view::npos)
      return is_in_set(pattern.substr(first, end - first), letter) != is_negated ? end + 1 : 0;
  }
  if (pattern.size() > 1 && pattern[0] == '\\') return pattern[1] == letter ? 2 : 0;
  return pattern.starts_with('?') || pattern.starts_with(letter) ? 1 : 0;
}

}  // namespace

bool matches_glob(std::string_view pattern, std::string_view text) {
  // Only the last star need ever take more.
  std::string_view after_star;
  std::string_view untaken;
  while (!text.empty() || pattern.starts_with('*')) {
    if (pattern.starts_with('*')) {
      after_star = pattern = pattern.substr(1);
      untaken = text;
    } else if (const size_t length = match_letter(pattern, text[0]); length > 0) {
      pattern.remove_prefix(length);
      text.remove_prefix(1);
    } else if (!untaken.empty()) {
      pattern = after_star;
      text = untaken = untaken.substr(1);
    } else {
      return false;
    }
  }
  return pattern.empty();
}

}  // namespace xg
