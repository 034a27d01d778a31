#include "base/glob.h"

#include <gtest/gtest.h>

namespace xg {
namespace {

TEST(Glob, MatchesAsAShellDoes) {
  for (const char* pattern :
       {"layers.12.mlp", "*", "*.mlp", "l*s.*2*", "layers.1?.mlp", "*.[0-1][!3-9].*", "layers\\.12.mlp**"})
    EXPECT_TRUE(matches_glob(pattern, "layers.12.mlp")) << pattern;
  for (const char* pattern : {"", "layers", "*.ml", "layers.?.mlp", "*[3-9]*", "*[^1].mlp?", "layers.[12.mlp", "\\*"})
    EXPECT_FALSE(matches_glob(pattern, "layers.12.mlp")) << pattern;
  EXPECT_TRUE(matches_glob("a[]][", "a]["));
}

}  // namespace
}  // namespace xg
