#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace xg::text {

// Whether the grammar of a regular expression leaves out the characters that would end a JSON string.
using PatternTest = std::function<bool(const std::string& pattern)>;

// A JSON schema, rewritten so that all that xgrammar allows for it is valid. Refuses what xgrammar would pass over.
std::string enforceable_schema(std::string_view schema, const PatternTest& stays_in_string);

}  // namespace xg::text
