#pragma once

#include <optional>
#include <string_view>

#include "base/os/mapped_file.h"

namespace xg::importers {

struct ForeignFile {
  std::string_view what;  // "a Git LFS pointer"
  std::string_view advice = {};
};

// What a file is, if it is one of those that are often given in place of a model.
std::optional<ForeignFile> foreign_file(Bytes file);

}  // namespace xg::importers
