#pragma once

// What a program may need that the first runtime lacks. It lists these by name, so that an older runtime can say so.

#include <string>
#include <string_view>
#include <vector>

#include "schema/program/program_generated.h"

namespace xg::schema {

// Sorted.
std::vector<std::string> features_of(const fb::ProgramT& program);

std::vector<std::string_view> known_features();
bool is_known_feature(std::string_view name);

}  // namespace xg::schema
