#include "tools/cli/command.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <set>

#include "base/error.h"
#include "lowering/calibration/call_source.h"
#include "lowering/options.h"
#include "base/table.h"

namespace xg::cli {
namespace {

// Rewrites one line of the terminal, and clears it when a stage ends.
void show_progress(std::string_view stage, size_t done, size_t total) {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point last_shown = Clock::now();
  constexpr const char* kClearLine = "\r\x1b[K";
  if (done >= total) {
    std::fputs(kClearLine, stderr);
  } else if (Clock::now() - last_shown > std::chrono::milliseconds(100)) {
    last_shown = Clock::now();
    std::fputs(cat(kClearLine, tools::one_line(stage), ": ", done, " of ", total, '\r').c_str(), stderr);
  }
}

}  // namespace

void declare_model_options(Arguments& arguments, runtime::ModelOptions& options) {
  arguments.text("--cache", "DIR", options.cache_folder, "Keep packed weights here, so that the next load is quick");
  arguments.flag("--xnnpack-only", options.xnnpack_only, "Run delegates on XNNPACK even where a fast path is faster");
}

void LoweringArguments::declare(Arguments& arguments) {
  arguments.flag("--fully-delegated", options.fully_delegated,
                 "Refuse, with every reason, unless all computing steps are XNNGraphs");
  arguments.flag("--quantized-inputs", options.quantized_inputs, "Take int8 inputs directly");
  arguments.flag("--quantized-outputs", options.quantized_outputs, "Return int8 outputs directly");
  arguments.flag("--last-logits-only", options.last_logits_only,
                 "Of an output [batch, tokens, vocabulary], compute only the last token's");

  std::vector<std::string> schemes;
  for (const auto& row : tools::kSchemeNames) schemes.emplace_back(row.first);
  arguments.choice("--quantize", schemes, scheme, "Quantize a float model; int8 needs --calibrate");
  arguments.texts("--calibrate", "CALL", calibration, /*greedy=*/true,
                  "Typical inputs, as .npz or .npy files; they also measure the error");
  arguments.integer("--group-size", options.group_size, 1, INT32_MAX,
                    "Weights per scale for 8da4w: a multiple of 32 (default: 32)");
  arguments.texts("--skip", "PATTERN", options.skip, /*greedy=*/false,
                  "Keep the modules that match this glob in float; may be repeated");
  for (const char* name : {"--calibrate", "--group-size", "--skip"}) arguments.needs(name, "--quantize");
}

tools::LowerOptions LoweringArguments::resolve() const {
  tools::LowerOptions resolved = options;
  resolved.quantize = tools::parse_scheme(scheme);
  resolved.calibration = tools::call_files(calibration, note);
  if (isatty(STDERR_FILENO) != 0) resolved.progress = show_progress;
  return resolved;
}

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (!text.empty() && !text.ends_with('\n')) std::fputc('\n', stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) or_throw(io_failure("write", "standard output"));
}

void note(const std::string& text) {
  static std::set<std::string> said;
  if (said.insert(text).second) std::fprintf(stderr, "note: %s\n", tools::one_line(text).c_str());
}

}  // namespace xg::cli
