#pragma once

// The stages between an imported graph and one that is ready to write, which `lower` and `verify` share.

#include <span>
#include <string>

#include "formats/zip_archive.h"
#include "importers/pt2/importer.h"
#include "lowering/lower.h"
#include "passes/passes.h"

namespace xg::lowering {

// A method for each source, in order, read by the importer that its content calls for.
graph::Module import_methods(std::span<const importers::MethodSource> sources, const LowerOptions& options);

// The simplifying passes, and then the cut to the last logits if asked.
void simplify_model(graph::Graph& graph, const LowerOptions& options, passes::Tally& tally);

// Shows options.watch a stage that is no pass, and may have changed the results.
void show_stage(std::string_view stage, const graph::Graph& graph, const LowerOptions& options);

// What follows quantization: integer inputs and outputs if asked, then the finishing passes.
void finish_model(graph::Graph& graph, const LowerOptions& options, passes::Tally& tally);

// The example inputs that the export holds. Throws if there are none.
CallSource sample_call(const formats::SharedBytes& archive);

// Reads the calls in order, showing progress under the name `stage`. An error says which call it came from.
void for_each_call(const CallSource& calls, const std::vector<graph::Port>& inputs, std::string_view stage,
                   const Progress& progress, const std::function<void(const Call&)>& take);

}  // namespace xg::lowering
