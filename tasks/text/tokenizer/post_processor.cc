#include "tasks/text/tokenizer/post_processor.h"

#include "tasks/text/tokenizer/steps.h"
#include "tasks/text/tokenizer/vocabulary.h"

namespace xg::text {

PostProcessor::PostProcessor(JsonValue tokenizer) {
  for (const JsonValue step : steps_of(tokenizer["post_processor"], "processors")) add_step(step);
  if (const JsonValue truncation = tokenizer["truncation"]; !truncation.is_null()) {
    longest_ = truncation["max_length"].integer(0, INT64_MAX);
    truncates_left_ = truncation["direction"].string_or("Right") == "Left";
    truncates_only_second_ = truncation["strategy"].string() == "OnlySecond";
  }
  if (const JsonValue padding = tokenizer["padding"]; !padding.is_null()) {
    constexpr int64_t kLongestPadding = 1 << 22;
    pads_to_fixed_size_ = padding["strategy"].kind() == JsonKind::kObject;
    if (pads_to_fixed_size_) padded_size_ = padding["strategy"]["Fixed"].integer(0, kLongestPadding);
    const JsonValue multiple = padding["pad_to_multiple_of"];
    if (!multiple.is_null()) padded_multiple_ = multiple.integer(0, kLongestPadding);
    pads_left_ = padding["direction"].string() == "Left";
    pad_id_ = padding["pad_id"].integer(0, kHighestTokenId);
  }
}

void PostProcessor::add_step(JsonValue config) {
  const std::string_view type = config["type"].string();
  if (type == "ByteLevel") return;  // It changes only offsets.
  if (!before_.empty() || !after_.empty()) refuse("a second post-processor that adds tokens is not supported");
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    before_.push_back(config["cls"].at(1).integer(0, kHighestTokenId));
    after_.push_back(config["sep"].at(1).integer(0, kHighestTokenId));
    return;
  }
  if (type != "TemplateProcessing") refuse("the post-processor \"", type, "\" is not supported");
  int texts = 0;
  for (const JsonValue piece : config["single"]) {
    if (!piece["Sequence"].is_null()) {
      ++texts;
      continue;
    }
    for (const JsonValue id : config["special_tokens"][piece["SpecialToken"]["id"].string()]["ids"]) {
      (texts == 0 ? before_ : after_).push_back(id.integer(0, kHighestTokenId));
    }
    XG_REQUIRE(before_.size() + after_.size() <= 1024, "the post-processor adds more than 1024 tokens");
  }
  if (texts != 1) refuse("a TemplateProcessing that has the text ", texts, " times is not supported");
}

void PostProcessor::truncate(std::vector<int32_t>& ids, bool add_special_tokens) const {
  // As in the wheel, nothing is cut if even the special tokens do not fit.
  const size_t added = add_special_tokens ? before_.size() + after_.size() : 0;
  if (longest_ < added || ids.size() <= longest_ - added) return;
  if (truncates_only_second_) refuse("the truncation strategy OnlySecond is not supported");
  if (truncates_left_) ids.erase(ids.begin(), ids.end() - (longest_ - added));
  ids.resize(longest_ - added);
}

void PostProcessor::add_special_tokens(std::vector<int32_t>& ids) const {
  ids.insert(ids.begin(), before_.begin(), before_.end());
  ids.insert(ids.end(), after_.begin(), after_.end());
}

void PostProcessor::pad(std::vector<int32_t>& ids) const {
  size_t size = pads_to_fixed_size_ ? padded_size_ : ids.size();
  if (padded_multiple_ > 0) size = (size + padded_multiple_ - 1) / padded_multiple_ * padded_multiple_;
  if (ids.size() < size) ids.insert(pads_left_ ? ids.begin() : ids.end(), size - ids.size(), pad_id_);
}

}  // namespace xg::text
