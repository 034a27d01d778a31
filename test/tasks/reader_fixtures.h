#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "base/error.h"

namespace xg::text {

inline std::string read_fixture(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

inline std::string tokenizer_fixture(std::string_view name) {
  return read_fixture(cat(XG_TEST_DIR "/tasks/tokenizer/fixtures/", name, ".json"));
}

// The message of the xg::Error that `work` throws.
template <typename Work>
std::string refusal_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

}  // namespace xg::text
