#pragma once

#include "graph/graph.h"

namespace xg::passes {

// Whether the rows of a float32 weight have a structure that training never leaves. Audio front ends often keep their
// Fourier bases and filter banks as parameters, and need all their digits.
bool looks_designed(graph::Value weight);

}  // namespace xg::passes
