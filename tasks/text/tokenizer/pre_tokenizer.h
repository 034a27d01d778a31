#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/text/common/json_tree.h"

namespace xg::text {

// Words end to end. None is empty.
struct Words {
  std::string text;
  std::vector<size_t> ends;
  size_t head = 0;  // How many bytes were made from the first character of the whole text.

  size_t begin_of(size_t i) const { return i == 0 ? 0 : ends[i - 1]; }
  std::string_view operator[](size_t i) const { return {text.data() + begin_of(i), ends[i] - begin_of(i)}; }
  void end_word() {
    if (text.size() > begin_of(ends.size())) ends.push_back(text.size());
  }
};

// Cuts text into the words that the model encodes one by one.
class PreTokenizer {
 public:
  using Step = std::function<Words(const Words&)>;

  explicit PreTokenizer(JsonValue config);
  Words operator()(std::string_view text, size_t head) const;

 private:
  void add_step(JsonValue config);

  std::vector<Step> steps_;
};

}  // namespace xg::text
