#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "formats/zip_archive.h"

namespace xg::importers {

// Reads a torch.export archive. Constants are views of `file`. Throws Error, listing every node that it cannot take.
graph::Graph import_pt2(const SharedBytes& file);

// The example inputs saved in the archive, one for each input of the graph. Throws if there are none.
std::vector<graph::Tensor> read_sample_inputs(const SharedBytes& file);

}  // namespace xg::importers
