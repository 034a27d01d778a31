#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/status.h"

namespace xg::test {

inline testing::AssertionResult succeeds(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status.message();
}

inline testing::AssertionResult fails(const Status& status, Code code, std::string_view words) {
  if (status.code() == code && status.message().find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "code " << static_cast<int>(status.code()) << ": " << status.message();
}

// For steps that a test cannot go on without.
template <typename T>
T must(Result<T> result) {
  if (!result.ok()) {
    std::fprintf(stderr, "%s\n", result.status().message().c_str());
    std::abort();
  }
  return std::move(*result);
}

}  // namespace xg::test
