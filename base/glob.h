#pragma once

#include <string_view>

namespace xg {

// As a shell matches a name, with *, ?, [a-z], [!a-z] and \. Windows has no fnmatch().
bool matches_glob(std::string_view pattern, std::string_view text);

}  // namespace xg
