#include "lowering/lower.h"

#include "runtime/session/size_check.h"
#include "executorch/pte.h"
#include "base/error.h"
#include "lowering/stages.h"
#include "lowering/report.h"
#include "lowering/calibration/quantization.h"

namespace xg::tools {
namespace {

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
  refuse_if(options.quantized_inputs, "--quantized-inputs");
  refuse_if(options.quantized_outputs, "--quantized-outputs");
  refuse_if(options.last_logits_only, "--last-logits-only");
  refuse_if(names_pte(destination), "writing a .pte");
}

LowerReport lower_pte(const std::string& source, const std::string& destination, const LowerOptions& options) {
  refuse_graph_options(source, destination, options);
  AtomicFile file = or_throw(AtomicFile::create(destination));
  const serializer::Written written = serializer::import_pte(source, file);
  if (options.fully_delegated && written.kernel_steps > 0) {
    refuse(source, " is not fully delegated\n", steps_text(written, {}));
  }
  refuse_what_cannot_run(file);
  LowerReport report = report_of(written, {}, "", destination, file.size());
  or_throw(file.commit());
  return report;
}

LowerReport lower_pt2(const std::string& source, const importers::SharedBytes& archive, const std::string& destination,
                      const LowerOptions& options) {
  AtomicFile file = or_throw(AtomicFile::create(destination));
  passes::Tally tally;
  graph::Graph graph = import_model(source, archive, options, tally);
  const bool quantizes = options.quantize != QuantizeScheme::kNone;
  const QuantizationReport quantization =
      quantizes ? quantize_and_measure(graph, archive, options) : QuantizationReport();
  if (options.progress) options.progress("writing", 0, 1);
  finish_model(graph, options, tally);
  const serializer::Written written = names_pte(destination)
                                          ? serializer::export_pte(graph, file)
                                          : serializer::write_xnng(graph, file, options.fully_delegated);
  if (!names_pte(destination)) refuse_what_cannot_run(file);
  const std::string sizes = cat("Size: ", format_bytes(quantization.float_bytes), " of weights before, a file of ",
                                format_bytes(file.size()), " after\n");
  const std::string details = cat(relaxations_text(graph.notes), quantization.text, quantizes ? sizes : "");
  LowerReport report = report_of(written, tally, details, destination, file.size());
  report.sqnr_db = quantization.sqnr_db;
  if (options.progress) options.progress("writing", 1, 1);
  or_throw(file.commit());
  return report;
}

}  // namespace

Result<LowerReport> lower(const std::string& source, const std::string& destination, const LowerOptions& options) {
  return catching([&] {
    check_quantization_options(options);
    const importers::SharedBytes archive = importers::map_file(source);
    return serializer::looks_like_pte(archive.bytes) ? lower_pte(source, destination, options)
                                                     : lower_pt2(source, archive, destination, options);
  });
}

}  // namespace xg::tools
