#pragma once

// The JSON forms of the tools' results. All are pure ASCII, whatever bytes a model's names hold.

#include <string>

#include "tools/bench/bench.h"
#include "tools/inspect/summary.h"

namespace xg::tools {

std::string summary_json(const ModelSummary& summary);

// The XNNGraph of a delegate step, field for field as its schema has it.
std::string xnn_graph_json(const runtime::Model& model, size_t step, size_t method = 0);

std::string bench_json(const BenchResult& result);

// The result's profiles, for Perfetto or chrome://tracing.
std::string chrome_trace(const BenchResult& result);

}  // namespace xg::tools
