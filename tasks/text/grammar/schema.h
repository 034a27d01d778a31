#pragma once

#include <string>
#include <string_view>

namespace xg::text {

// A JSON schema, rewritten so that all that xgrammar allows for it is valid. Refuses what xgrammar would pass over.
std::string enforceable_schema(std::string_view schema);

}  // namespace xg::text
