#pragma once

#include <string>
#include <string_view>

namespace xg::importers::pt2 {

// "model.py:41", from the innermost frame of a Python traceback that lies outside PyTorch. Empty if there is none.
std::string source_line(std::string_view stack_trace);

// The path of the innermost module of an nn_module_stack.
std::string module_path(std::string_view module_stack);

// A Json::MetadataFilter that keeps those two, and nothing else.
bool condense_metadata(std::string_view key, std::string& text);

}  // namespace xg::importers::pt2
