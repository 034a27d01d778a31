#pragma once

#include <span>
#include <string>

#include "formats/zip_archive.h"
#include "graph/graph.h"

namespace xg::importers {

// By its content. A damaged file that is named as one counts too, since this reader's message suits it best.
bool is_onnx(const std::string& path, Bytes file);

// Constants are views of `file`, and of the external data beside `path`. `sizes` are as the option --size gives them.
// Throws Error, listing every node that it cannot take.
graph::Graph import_onnx(const std::string& path, const formats::SharedBytes& file,
                         std::span<const std::string> sizes = {});

}  // namespace xg::importers
