#pragma once

#include <vector>

#include "serializer/method_writer.h"
#include "serializer/plan.h"

namespace xg::serializer {

// Turns tasks into steps, adds the copies that views cannot spare, and leaves outputs and state in their buffers.
void schedule(const std::vector<Task>& tasks, visitors::Mode mode, MethodWriter& method);

// Adds a body to the file, and returns how `caller` calls it.
std::unique_ptr<fb::BodyCallT> write_body(MethodWriter& caller, const graph::Body& body);

// Adds a piece to the report, and its caveats to the graph's notes.
void count_piece(const visitors::Piece& piece, graph::Graph& graph, Written& written);

}  // namespace xg::serializer
