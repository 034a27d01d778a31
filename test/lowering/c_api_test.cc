#include <gmock/gmock.h>

#include <xnngraph/lower.hpp>

#include "test/support/files.h"

namespace xg::tools {
namespace {

using testing::HasSubstr;
using LowerApi = FolderTest;

TEST_F(LowerApi, ReportsWhatItWrote) {
  size_t reports = 0;
  const xnngraph::LowerOptions options = {.quantize = "int8",
                                          .calibration_files = {digits("samples.npz")},
                                          .progress = [&](std::string_view, size_t, size_t) { ++reports; }};
  const xnngraph::LowerReport report = xnngraph::lower(digits("digits.pt2"), path("out.xnng"), options).value();
  EXPECT_EQ(report.file_bytes, read_file(path("out.xnng")).size());
  EXPECT_GT(report.delegate_steps, 0U);
  EXPECT_GT(report.sqnr_db, 20);
  EXPECT_GT(reports, 0U);
  EXPECT_EQ(xnngraph::lower(digits("digits.pt2"), path("out.xnng")).value().sqnr_db, std::nullopt);
}

TEST_F(LowerApi, RefusesBadArguments) {
  const std::string source = digits("digits.pt2");
  const auto refusal = [&](const char* destination, const xnng_lower_options& options) {
    xnng_lower_report stale{};
    xnng_lower_report* report = &stale;
    EXPECT_EQ(xnng_lower(source.c_str(), destination, &options, &report), XNNG_INVALID_ARGUMENT);
    EXPECT_EQ(report, nullptr);
    return std::string(xnng_lower_last_error());
  };
  const std::string out = path("out.xnng");
  xnng_lower_options options = XNNG_LOWER_OPTIONS_INIT;
  EXPECT_THAT(refusal(nullptr, options), HasSubstr("destination is null"));
  EXPECT_THAT(refusal(out.c_str(), {}), HasSubstr("struct_size"));
  options.skip_count = 1;
  EXPECT_THAT(refusal(out.c_str(), options), HasSubstr("skip is null"));
  EXPECT_FALSE(std::filesystem::exists(out));
}

}  // namespace
}  // namespace xg::tools
