#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "base/error.h"

namespace xg::text {

using OrderedJson = nlohmann::ordered_json;

inline std::string_view without_code(const nlohmann::json::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1, 300);
}

// JSON that a person may have typed. It is shallow enough to recurse over.
inline OrderedJson parse_users_json(std::string_view text) try {
  static constexpr int kDeepest = 60;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail(Code::kInvalidArgument, "the text is in UTF-16; save it as UTF-8");
  }
  return OrderedJson::parse(text, [](int depth, auto, auto&) {
    if (depth > kDeepest) fail(Code::kInvalidArgument, "the JSON is nested more than ", kDeepest, " deep");
    return true;
  });
} catch (const nlohmann::json::exception& error) {
  fail(Code::kInvalidArgument, "not JSON in UTF-8: ", without_code(error));
}

}  // namespace xg::text
