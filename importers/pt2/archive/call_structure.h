#pragma once

// The nested structure of forward()'s arguments and results, which the export flattens.

#include <vector>

#include "importers/pt2/archive/json.h"
#include "importers/pt2/archive/program.h"

namespace xg::importers::pt2 {

// Both take the export's "graph_module", and give Program::input_paths and Program::output_paths.
std::vector<LeafPath> argument_paths(const Json& module);
std::vector<LeafPath> result_paths(const Json& module);

}  // namespace xg::importers::pt2
