#pragma once

// For the subcommands that use the public API, as an app would.

#include <xnngraph/xnngraph.hpp>

#include "base/error.h"

namespace xg::cli {

using xg::or_throw;

inline void or_throw(const xnngraph::Status& status) {
  if (!status.ok()) throw Error(static_cast<Code>(status.code()), status.message());
}

template <typename T>
T or_throw(xnngraph::Result<T> result) {
  or_throw(result.status());
  return std::move(result).value();
}

}  // namespace xg::cli
