#include "tools/bench/bench.h"

#include <memory>

#include "base/error.h"
#include "base/os/atomic_file.h"
#include "base/os/overwrite.h"
#include "formats/npz.h"
#include "tools/cli/command.h"
#include "tools/inspect/summary_json.h"

namespace xg::cli {
namespace {

struct Bench {
  std::string model_path;
  std::string call;
  std::string trace;
  int64_t threads = 0;
  bool json = false;
  tools::BenchOptions options;

  void run() const {
    tools::BenchOptions resolved = options;
    resolved.session.threads = threads;
    resolved.profile = options.profile || !trace.empty();
    std::optional<AtomicFile> trace_file;
    if (!trace.empty()) {
      or_throw(refuse_overwriting({trace}, {model_path, call}));
      trace_file.emplace(or_throw(AtomicFile::create(trace)));
    }

    const tools::ModelFile file(model_path);
    tools::BenchResult result = tools::bench(file, inputs(file), resolved, note);
    if (trace_file) {
      const std::string text = tools::chrome_trace(result);
      or_throw(trace_file->append(std::as_bytes(std::span(text))));
      or_throw(trace_file->commit());
    }
    if (!options.profile) result.profiles.clear();
    print(json ? tools::bench_json(result) : tools::bench_text(result));
  }

  std::optional<lowering::Inputs> inputs(const tools::ModelFile& file) const {
    if (options.prefill > 0 || options.decode > 0) {
      if (!call.empty()) wrong_usage("--prefill and --decode make their own inputs, and take no CALL");
      return std::nullopt;
    }
    if (!call.empty()) return formats::read_arrays(call);
    Result<lowering::Inputs> samples = catching([&] { return file.sample_inputs(); });
    if (samples.ok()) return std::move(*samples);
    note("no CALL was given, so the inputs are made up, at the export's example sizes");
    return std::nullopt;
  }
};

}  // namespace

void add_bench(CLI::App& program) {
  constexpr int64_t kMostTokens = 1 << 20;
  Arguments arguments(program, "bench", "Measure a model's load time, latency and memory",
                      "Examples:\n"
                      "  xnngraph bench model.xnng photo.npz --threads 2 --profile\n"
                      "  xnngraph bench decoder.xnng --prefill 128 --decode 64");
  const auto command = std::make_shared<Bench>();
  arguments.positional("MODEL", command->model_path, kModelHelp);
  arguments.positional("CALL", command->call, "The inputs (default: a .pt2's samples, or made-up ones)",
                       /*required=*/false);
  arguments.text("--method", "NAME", command->options.method, "The method to time (default: the first)");
  arguments.threads(command->threads);
  declare_model_options(arguments, command->options.model);
  arguments.seconds("--seconds", command->options.seconds, "How long to keep running (default: 3)");
  arguments.integer("--prefill", command->options.prefill, 0, kMostTokens, "Time a decoder on a prompt of N tokens");
  arguments.integer("--decode", command->options.decode, 0, kMostTokens, "Time a decoder on N further tokens");
  arguments.flag("--profile", command->options.profile, "Show each step's time, share and speed");
  arguments.text("--trace", "FILE", command->trace, "Write the profile as a Chrome trace");
  arguments.flag("--json", command->json, "Print JSON");
  arguments.on_run([command] { command->run(); });
}

}  // namespace xg::cli
