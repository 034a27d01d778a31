#pragma once

#include <cstdint>
#include <vector>

#include "tasks/text/common/json_tree.h"

namespace xg::text {

// What is done to a text's ids: truncation, the special tokens around them, and padding, in that order.
class PostProcessor {
 public:
  explicit PostProcessor(JsonValue tokenizer);

  void truncate(std::vector<int32_t>& ids, bool add_special_tokens) const;
  void add_special_tokens(std::vector<int32_t>& ids) const;
  void pad(std::vector<int32_t>& ids) const;

 private:
  void add_step(JsonValue config);

  std::vector<int32_t> before_, after_;
  size_t longest_ = SIZE_MAX, padded_size_ = 0, padded_multiple_ = 0;
  bool truncates_left_ = false, truncates_only_second_ = false, pads_left_ = false, pads_to_fixed_size_ = false;
  int32_t pad_id_ = 0;
};

}  // namespace xg::text
