#pragma once

// The stages between a .pt2 file and a graph that is ready to write, which `lower` and `verify` share.

#include <string>

#include "formats/zip_archive.h"
#include "passes/passes.h"
#include "lowering/lower.h"

namespace xg::tools {

// The export as a simplified graph. `path` names the file in errors.
graph::Graph import_model(const std::string& path, const importers::SharedBytes& file, const LowerOptions& options,
                          passes::Tally& tally);

// What follows quantization: integer inputs and outputs if asked, then the finishing passes.
void finish_model(graph::Graph& graph, const LowerOptions& options, passes::Tally& tally);

// The example inputs that the export holds. Throws if there are none.
CallSource sample_call(const importers::SharedBytes& archive);

// Reads the calls in order, showing progress under the name `stage`. An error says which call it came from.
void for_each_call(const CallSource& calls, const graph::Graph& graph, std::string_view stage,
                   const LowerOptions& options, const std::function<void(const Call&)>& take);

}  // namespace xg::tools
