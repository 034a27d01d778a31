#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "lowering/lower.h"

namespace xg::tools {

// As the command and the bindings spell them.
inline constexpr std::array<std::pair<std::string_view, QuantizeScheme>, 3> kSchemeNames = {{
    {"int8", QuantizeScheme::kInt8},
    {"dynamic-int8", QuantizeScheme::kDynamicInt8},
    {"8da4w", QuantizeScheme::k8da4w},
}};

// An empty name means no quantization.
inline QuantizeScheme parse_scheme(std::string_view name) {
  std::string choices;
  for (const auto& [known, scheme] : kSchemeNames) {
    if (name == known) return scheme;
    choices += cat(choices.empty() ? "" : ", ", known);
  }
  if (!name.empty()) fail(Code::kInvalidArgument, "'", name, "' is no quantization scheme; choose from ", choices);
  return QuantizeScheme::kNone;
}

}  // namespace xg::tools
