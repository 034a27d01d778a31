#pragma once

// Files and folders for tests.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "base/error.h"
#include "formats/array.h"
#include "lowering/lower.h"

namespace xg::tools {

using namespace formats;
using namespace lowering;

inline std::string fixture(const std::string& name) { return XG_TEST_DIR "/tools/fixtures/" + name; }
inline std::string digits(const std::string& name) { return XG_TEST_DIR "/../examples/digits/" + name; }

inline std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void write_file(const std::string& path, const std::string& content) {
  std::ofstream(path, std::ios::binary) << content;
}

inline std::vector<double> numbers(const Array& array) {
  std::vector<double> values(array.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = is_float(array.dtype) ? float_at(array, i) : static_cast<double>(integer_at(array, i));
  }
  return values;
}

// The message of what `work` throws, or nothing.
template <typename Work>
std::string error_of(const Work& work) {
  return catching([&] { return work(), true; }).status().message();
}

class FolderTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + '/' + name; }

 private:
  std::string folder_ = ::testing::TempDir() + "xnngraph-test-XXXXXX";
};

}  // namespace xg::tools
