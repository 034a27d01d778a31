#include "formats/npz.h"

#include <gmock/gmock.h>

#include <numeric>

#include "formats/npy.h"
#include "test/support/files.h"

namespace xg::tools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Npz = FolderTest;

void expect_counting(const Array& array) {
  std::vector<double> counting(24);
  std::iota(counting.begin(), counting.end(), 0);
  EXPECT_THAT(array.shape, ElementsAre(2, 3, 4)) << array.name;
  EXPECT_EQ(numbers(array), counting) << array.name;
}

Array parse(const std::string& file) { return parse_npy(std::as_bytes(std::span(file))); }

std::string npy(const std::string& descr, const std::string& shape, const std::string& body) {
  const std::string header = cat("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape, "}\n");
  return cat("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header, body);
}

TEST_F(Npz, ReadsEveryLayoutThatNumPyWrites) {
  const std::vector<Array> arrays = read_arrays(fixture("layouts.npz"));
  ASSERT_EQ(arrays.size(), 9U);
  EXPECT_EQ(arrays[1].name, "fortran");
  for (const Array& array : arrays) expect_counting(array);
}

TEST_F(Npz, ReadsEveryHeaderVersion) {
  for (const int version : {1, 2, 3}) expect_counting(read_arrays(fixture(cat("version", version, ".npy"))).at(0));
}

TEST_F(Npz, RefusesEveryTruncation) {
  for (const char* name : {"version2.npy", "prompt.npz"}) {
    const std::string whole = read_file(fixture(name));
    for (size_t length = 0; length < whole.size(); ++length) {
      write_file(path("cut"), whole.substr(0, length));
      EXPECT_THAT(error_of([&] { read_arrays(path("cut")); }), HasSubstr(path("cut"))) << name << " cut to " << length;
    }
  }
}

TEST(Npy, NamesWhatItCannotRead) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {npy("'|O'", "(1,)", "12345678"), "'|O'"},
      {npy("'<c8'", "(1,)", "12345678"), "'<c8'"},
      {npy("[('a', '<f4')]", "(1,)", "1234"), "structured"},
      {npy("'<f4'", "(-1,)", "1234"), "damaged"},
      {npy("'<f4'", "(4294967296, 4294967296)", "1234"), "too few"},
      {npy("'<f4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", "1234"), "axes"},
      {npy("'<u8'", "()", std::string(8, '\xFF')), "does not fit int64"},
  };
  for (const auto& row : cases) EXPECT_THAT(error_of([&] { parse(row.first); }), HasSubstr(row.second));
}

TEST(Npy, MakesBoolsZeroOrOne) { EXPECT_THAT(numbers(parse(npy("'|b1'", "(2,)", {'\0', '\7'}))), ElementsAre(0, 1)); }

TEST_F(Npz, WritesWhatItReads) {
  std::vector<Array> arrays = read_arrays(fixture("layouts.npz"));
  arrays.push_back(make_array(DType::kBool, {}));
  arrays.back().name = "scalar";
  arrays.push_back(make_array(DType::kI8, {3, 0}));
  arrays.back().name = "empty";
  write_npz(path("out.npz"), arrays);

  const std::vector<Array> again = read_arrays(path("out.npz"));
  ASSERT_EQ(again.size(), arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    EXPECT_EQ(std::tie(again[i].name, again[i].dtype, again[i].shape, again[i].data),
              std::tie(arrays[i].name, arrays[i].dtype, arrays[i].shape, arrays[i].data));
  }
}

TEST_F(Npz, KeepsNamesDistinctAndOutOfOtherFolders) {
  std::vector<Array> arrays(3, make_array(DType::kBF16, {1}));
  arrays[0].name = arrays[1].name = "y";
  arrays[2].name = "../up";
  write_npz(path("out.npz"), arrays);
  using testing::Field;
  EXPECT_THAT(read_arrays(path("out.npz")),
              ElementsAre(Field(&Array::dtype, DType::kF32), Field(&Array::name, "y_1"), Field(&Array::name, ".._up")));
}

}  // namespace
}  // namespace xg::tools
