#pragma once

// What a program may need that the first runtime lacks. It lists these by name, so that an older runtime can say so.

#include <string_view>

namespace xg::schema {

inline constexpr std::string_view kErfcFeature = "erfc";
inline constexpr std::string_view kDoubleProductFeature = "float64-product";
inline constexpr std::string_view kReplacingMaskFeature = "replacing-mask";

inline constexpr std::string_view kKnownFeatures[] = {kErfcFeature, kDoubleProductFeature, kReplacingMaskFeature};

}  // namespace xg::schema
