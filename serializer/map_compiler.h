#pragma once

#include "graph/graph.h"
#include "schema/program/program_generated.h"
#include "serializer/size_table.h"

namespace xg::serializer {

// Whether the elementwise kernel can compute the node.
bool is_mappable(graph::Value node);

struct MapCode {
  fb::MapT map;
  graph::Values inputs;  // What it loads, in order.
};

// Code for the last of `nodes`, each of which comes after those of its operands that are among them.
MapCode compile_map(const graph::Values& nodes, SizeTable& sizes);

}  // namespace xg::serializer
