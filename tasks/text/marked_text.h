#pragma once

#include <string>
#include <vector>

namespace xg::text {

// Text that remembers which of its bytes a user wrote. No control token is read from those.
struct MarkedText {
  std::string text;
  std::vector<bool> is_users;  // For each byte; or empty, if none is.
};

}  // namespace xg::text
