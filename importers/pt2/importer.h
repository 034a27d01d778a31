#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/zip_archive.h"
#include "graph/module.h"

namespace xg::importers {

// Reads a torch.export archive. Constants are views of `file`. Throws Error, listing every node that it cannot take.
graph::Graph import_pt2(const formats::SharedBytes& file);

struct MethodSource {
  std::string name;
  std::string path;  // For errors.
  formats::SharedBytes file;
  std::string program;  // If the archive holds several.
};

std::vector<std::string> program_names(const formats::SharedBytes& file);

// The same for several exports. A weight that any of them writes is state for all that have one of its name.
graph::Module import_module(std::span<const MethodSource> sources, bool takes_custom_operators = false);

// The example inputs saved in the archive, one for each input of the graph. Throws if there are none.
std::vector<graph::Tensor> read_sample_inputs(const formats::SharedBytes& file);

}  // namespace xg::importers
