#include "tools/cli/command.h"

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/os/paths.h"
#include "base/os/process.h"
#include "base/table.h"
#include "lowering/calibration/call_source.h"
#include "lowering/options.h"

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
    std::fputs(cat(kClearLine, one_line(stage), ": ", done, " of ", total, '\r').c_str(), stderr);
  }
}

void print_graph(std::string_view stage, const graph::Graph& graph, bool /*keeps_results*/) {
  std::fputs(printable(cat("== after ", stage, '\n', to_text(graph))).c_str(), stderr);
}

}  // namespace

void declare_model_options(Arguments& arguments, runtime::NamedOptions& options) {
  auto value = options.values.begin();
  for (const runtime::NamedOption& row : runtime::kModelOptions) {
    if (row.flag != nullptr) arguments.flag(lowering::flag_for(row.name), value->is_on, row.help);
    if (row.path != nullptr) arguments.text(lowering::flag_for(row.name), "DIR", value->text, row.help);
    ++value;
  }
}

void LoweringArguments::declare(Arguments& arguments) {
  for (const auto& row : lowering::kFlags) arguments.flag(lowering::flag_for(row.name), options.*row.own, row.help);
  std::vector<std::string> schemes;
  for (const auto& row : lowering::kSchemeNames) schemes.emplace_back(row.first);
  arguments.choice("--quantize", schemes, scheme, "Quantize a float model; int8 needs --calibrate, and auto a limit");
  arguments.texts("--calibrate", "CALL", calibration, /*greedy=*/true,
                  "Typical inputs, as .npz or .npy files; they also measure the error");
  for (const auto& row : lowering::kNumbers) {
    arguments.integer(lowering::flag_for(row.name), options.*row.own, 1, INT32_MAX, row.help);
  }
  for (const auto& row : lowering::kLimits) {
    arguments.number(lowering::flag_for(row.name), options.*row.own, 1e-12, 1e9, /*is_whole=*/false, row.help);
  }
  arguments.texts("--skip", "PATTERN", options.skip, /*greedy=*/false,
                  "Keep the modules that match this glob in float; may be repeated");
  arguments.texts("--size", "NAME=SIZE", options.sizes, /*greedy=*/false,
                  "Of an ONNX model, as batch=1, length=1..512 or image=1,3,height,width; may be repeated");
  for (const char* name : {"--calibrate", "--group-size", "--skip"}) arguments.needs(name, "--quantize");
  arguments.flag("--print-passes", prints_passes, "Print the graph after each pass that changes it, to standard error");
}

lowering::LowerOptions LoweringArguments::resolve() const {
  lowering::LowerOptions resolved = options;
  resolved.quantize = lowering::parse_scheme(scheme);
  resolved.calibration = lowering::call_files(calibration, note);
  if (errors_go_to_terminal()) resolved.progress = show_progress;
  if (prints_passes) resolved.watch = print_graph;
  return resolved;
}

lowering::MethodFile split_name(const std::string& word) {
  const size_t sign = word.find('=');
  std::error_code ignored;
  if (sign == std::string::npos || sign == 0 || word.find('/') < sign ||
      std::filesystem::exists(path_of(word), ignored)) {
    return {"", word};
  }
  return {word.substr(0, sign), word.substr(sign + 1)};
}

void print(std::string_view text) {
  write_out(text.empty() || text.ends_with('\n') ? std::string(text) : cat(text, '\n'));
}

void write_out(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) or_throw(io_failure("write", "standard output"));
}

void note(const std::string& text) {
  static std::set<std::string> said;
  if (said.insert(text).second) std::fprintf(stderr, "note: %s\n", one_line(text).c_str());
}

}  // namespace xg::cli
