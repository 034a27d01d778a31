#pragma once

// The inputs of one call: matching arrays to a model's inputs, and running them.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formats/array.h"
#include "runtime/session/session.h"

namespace xg::lowering {

// One array for each input of a model, in order.
using Inputs = std::vector<formats::Array>;

// Receives a remark for the user that is not an error.
using Notify = std::function<void(const std::string&)>;

// Orders arrays that are named as the inputs are, or arr_0, arr_1... by position, and converts their dtypes.
Inputs bind_call(std::span<const runtime::PortInfo> inputs, std::vector<formats::Array> arrays, const Notify& notify);

// Made-up inputs of the export's example sizes: noise for floats and bytes, and `integer` for other dtypes.
Inputs example_call(std::span<const runtime::PortInfo> inputs, int64_t integer);

void set_inputs(runtime::Session& session, const Inputs& call);

// Runs the call and returns copies of the outputs, with their names.
std::vector<formats::Array> run_call(runtime::Session& session, const Inputs& call);

// "float32[batch, 3, 224, 224]"
std::string type_text(const runtime::PortInfo& port);

}  // namespace xg::lowering
