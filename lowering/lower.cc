#include "lowering/lower.h"

#include "base/error.h"
#include "executorch/pte.h"
#include "importers/onnx/importer.h"
#include "importers/pt2/importer.h"
#include "lowering/calibration/quantization.h"
#include "lowering/report.h"
#include "lowering/stages.h"
#include "runtime/session/size_check.h"

namespace xg::lowering {
namespace {

using Sources = std::span<const importers::MethodSource>;

bool names_pte(const std::string& path) { return path.ends_with(".pte"); }

// `details` stands between the steps and the last line.
LowerReport report_of(const serializer::Written& written, const passes::Tally& tally, const std::string& details,
                      const std::string& destination, uint64_t file_bytes) {
  return {.text = cat(steps_text(written, tally), details, "Wrote ", destination, ", ", format_bytes(file_bytes), '\n'),
          .file_bytes = file_bytes,
          .delegate_steps = written.delegate_steps,
          .kernel_steps = written.kernel_steps};
}

void refuse_what_cannot_run(const AtomicFile& file) {
  const runtime::Model::Handle model = or_throw(runtime::Model::open(file.descriptor(), 0, file.size()));
  if (const Status status = runtime::check_sizes(*model); !status.ok()) refuse(status.message());
}

// A .pte holds finished XNNGraphs, so no option that changes the graph can apply.
void refuse_graph_options(const std::string& source, const std::string& destination, const LowerOptions& options) {
  const auto refuse_if = [&](bool asked, std::string_view what) {
    if (asked)
      fail(Code::kInvalidArgument, source, " is a .pte file, which is lowered already; ", what, " needs a .pt2");
  };
  refuse_if(options.quantize != QuantizeScheme::kNone, "--quantize");
  for_each_option([&](const auto& row) {
    refuse_if(row.changes_graph && options.*row.own != LowerOptions().*row.own, flag_for(row.name));
  });
  refuse_if(!options.sizes.empty(), "--size");
  refuse_if(names_pte(destination), "writing a .pte");
}

LowerReport lower_pte(const std::string& source, const std::string& destination, const LowerOptions& options) {
  refuse_graph_options(source, destination, options);
  AtomicFile file = or_throw(AtomicFile::create(destination));
  const serializer::Written written = executorch::import_pte(source, file);
  if (options.fully_delegated && written.kernel_steps > 0) {
    refuse(source, " is not fully delegated\n", steps_text(written, {}));
  }
  refuse_what_cannot_run(file);
  LowerReport report = report_of(written, {}, "", destination, file.size());
  or_throw(file.commit());
  return report;
}

QuantizationReport quantize_methods(graph::Module& module, Sources sources, const LowerOptions& options) {
  std::vector<const graph::Graph*> graphs;
  for (const graph::Method& method : module) graphs.push_back(&method.graph);
  const Agreement agreement = Agreement::among(graphs, options);
  QuantizationReport all;
  for (size_t i = 0; i < module.size(); ++i) {
    const QuantizationReport own = quantize_and_measure(module[i].graph, sources[i].file, agreement, options);
    all.text += cat(module.size() > 1 && !own.text.empty() ? cat("In ", module[i].name, ":\n") : "", own.text);
    all.float_bytes += own.float_bytes;
    if (own.distance && (!all.distance || own.distance->sqnr_db < all.distance->sqnr_db)) all.distance = own.distance;
  }
  return all;
}

serializer::Written write_module(graph::Module& module, AtomicFile& file, bool as_pte, const LowerOptions& options) {
  if (as_pte) return executorch::export_pte(module.front().graph, file);
  serializer::Written written = serializer::write_xnng(module, file, options.fully_delegated);
  refuse_what_cannot_run(file);
  return written;
}

std::string details_of(const graph::Module& module, const QuantizationReport& quantization, uint64_t file_bytes) {
  graph::Graph all;
  for (const graph::Method& method : module) {
    for (const std::string& note : method.graph.notes) all.note(note);
  }
  if (quantization.text.empty()) return relaxations_text(all.notes);
  return cat(relaxations_text(all.notes), quantization.text, "Size: ", format_bytes(quantization.float_bytes),
             " of weights before, a file of ", format_bytes(file_bytes), " after\n");
}

// An archive of several programs gives a method for each, called by its own name, after `file.name` if there is one.
std::vector<importers::MethodSource> methods_of(std::span<const MethodFile> files) {
  std::vector<importers::MethodSource> sources;
  for (const MethodFile& file : files) {
    const formats::SharedBytes archive = formats::map_file(file.path);
    const std::vector<std::string> programs =
        importers::is_onnx(file.path, archive.bytes)
            ? std::vector<std::string>(1)
            : within(file.path, [&] { return importers::program_names(archive); });
    const std::string sole = file.name.empty() ? graph::kSoleMethodName : file.name;
    const std::string prefix = file.name.empty() ? "" : file.name + '.';
    for (const std::string& program : programs) {
      sources.push_back({programs.size() == 1 ? sole : prefix + program, file.path, archive, program});
    }
  }
  if (sources.empty()) fail(Code::kInvalidArgument, "there is no method to lower");
  return sources;
}

// The stages, in order.
LowerReport lower_exports(Sources sources, const std::string& destination, const LowerOptions& options) {
  if (sources.size() > 1 && (names_pte(destination) || options.calibration.count > 0)) {
    refuse("several methods can neither be calibrated nor go into a .pte");
  }
  AtomicFile file = or_throw(AtomicFile::create(destination));
  passes::Tally tally;

  graph::Module module = import_methods(sources, options);
  for (graph::Method& method : module) simplify_model(method.graph, options, tally);
  const QuantizationReport quantization = quantize_methods(module, sources, options);
  if (options.progress) options.progress("writing", 0, 1);
  LowerOptions finishing = options;
  finishing.fully_delegated = options.fully_delegated || names_pte(destination);
  for (graph::Method& method : module) finish_model(method.graph, finishing, tally);
  const serializer::Written written = write_module(module, file, names_pte(destination), options);

  LowerReport report =
      report_of(written, tally, details_of(module, quantization, file.size()), destination, file.size());
  if (quantization.distance) {
    report.sqnr_db = quantization.distance->sqnr_db;
    report.kl = quantization.distance->kl;
  }
  if (options.progress) options.progress("writing", 1, 1);
  or_throw(file.commit());
  return report;
}

}  // namespace

Result<LowerReport> lower(const std::string& source, const std::string& destination, const LowerOptions& options) {
  const MethodFile sole = {"", source};
  return lower_methods({&sole, 1}, destination, options);
}

Result<LowerReport> lower_methods(std::span<const MethodFile> methods, const std::string& destination,
                                  const LowerOptions& options) {
  return catching([&] {
    check_quantization_options(options);
    const bool is_sole = methods.size() == 1 && methods[0].name.empty();
    return is_sole && executorch::looks_like_pte(formats::map_file(methods[0].path).bytes)
               ? lower_pte(methods[0].path, destination, options)
               : lower_exports(methods_of(methods), destination, options);
  });
}

}  // namespace xg::lowering
