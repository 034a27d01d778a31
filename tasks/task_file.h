#pragma once

// A model's task.json, which says what the model is for and holds the settings of that task.

#include <xnngraph/xnngraph.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "tasks/text/common/json_tree.h"

namespace xg::tasks {

using text::JsonTree;
using text::JsonValue;

// Refuses a model of another task, and says what that one is for.
JsonTree read_task(const xnng_model* model, std::string_view task);

inline int32_t read_id(const JsonValue& value) { return static_cast<int32_t>(value.integer(0, INT32_MAX)); }
std::vector<int32_t> read_ids(const JsonValue& list);  // None, if it is null.

}  // namespace xg::tasks
