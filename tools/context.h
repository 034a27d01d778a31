#pragma once

#include <string_view>
#include <utility>

#include "base/error.h"

namespace xg::tools {

// Runs `work`, and puts "context: " before the message of whatever it throws.
template <typename Work>
auto within(std::string_view context, const Work& work) {
  auto result = catching(work);
  or_throw(result.status().within(context));
  return std::move(*result);
}

}  // namespace xg::tools
