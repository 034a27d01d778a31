#pragma once

#include <functional>
#include <vector>

#include "tasks/text/common/json_tree.h"
#include "tasks/text/tokenizer/traced_text.h"

namespace xg::text {

class Normalizer {
 public:
  using Step = std::function<TracedText(const TracedText&)>;

  explicit Normalizer(JsonValue config);
  TracedText operator()(TracedText text) const;

 private:
  void add_step(JsonValue config);

  std::vector<Step> steps_;
};

// NFD, NFKD, NFC or NFKC.
Normalizer::Step normal_form(bool is_compatible, bool is_composed);

// SentencePiece's table of replacements, in base 64.
Normalizer::Step precompiled_normalizer(std::string_view charsmap);

}  // namespace xg::text
