#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/text/common/json_tree.h"

namespace xg::text {

struct ByteRange {
  size_t begin, end;
};

// What a tokenizer splits at or replaces: a string, or a regular expression in Oniguruma's syntax.
class Pattern {
 public:
  explicit Pattern(JsonValue config);  // {"String": ...} or {"Regex": ...}
  explicit Pattern(std::string_view regex);

  // Appends the matches in valid UTF-8, in order.
  void find_all(std::string_view text, std::vector<ByteRange>& matches) const;

 private:
  std::string source_;
  std::shared_ptr<void> code_;  // Null for a string.
};

}  // namespace xg::text
