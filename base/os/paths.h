#pragma once

// Our paths are UTF-8, which on Windows is not what std::filesystem takes a string for.

#include <filesystem>
#include <string>
#include <string_view>

namespace xg {

inline std::filesystem::path path_of(std::string_view text) { return std::u8string(text.begin(), text.end()); }

inline std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace xg
