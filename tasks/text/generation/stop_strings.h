#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xg::text {

// Passes a text on until it holds one of some strings, and holds back what may be the start of one.
class StopStrings {
 public:
  explicit StopStrings(std::vector<std::string> strings) : strings_(std::move(strings)) {}

  bool has_stopped() const { return has_stopped_; }

  std::string push(std::string_view piece) {
    if (has_stopped_) return {};
    held_ += piece;
    size_t stop = std::string::npos;
    for (const std::string& string : strings_) stop = std::min(stop, held_.find(string));
    if (stop != std::string::npos) {
      has_stopped_ = true;
      held_.resize(stop);
      return finish();
    }
    size_t free = 0;
    const auto may_begin = [&](std::string_view string) {
      return string.starts_with(std::string_view(held_).substr(free));
    };
    while (free < held_.size() && std::ranges::none_of(strings_, may_begin)) ++free;
    std::string passed = held_.substr(0, free);
    held_.erase(0, free);
    return passed;
  }

  std::string finish() { return std::exchange(held_, {}); }

 private:
  std::vector<std::string> strings_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace xg::text
