#include "tools/bench/bench.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/error.h"
#include "base/os/process.h"
#include "runtime/kernels/kernels.h"
#include "schema/program/program_generated.h"
#include "schema/xnn/xnn_graph_generated.h"
#include "tools/bench/decoder_calls.h"
#include "tools/bench/limits.h"

namespace xg::tools {
namespace {

constexpr size_t kFewestRuns = 3;
constexpr size_t kMostRuns = 1'000'000;
constexpr size_t kDecoderRounds = 3;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double sum(const std::vector<double>& numbers) { return std::accumulate(numbers.begin(), numbers.end(), 0.0); }

class Bench {
 public:
  Bench(runtime::Session& session, const BenchOptions& options, BenchResult& result)
      : session_(session), options_(options), result_(result), stateful_(has_state(session.method())) {}

  void time_call(const lowering::Inputs& call) {
    result_.first_ms = time_afresh(call) * 1e3;
    std::vector<double> times;
    for (const Stopwatch clock;
         times.size() < kFewestRuns || (clock.seconds() < options_.seconds && times.size() < kMostRuns);) {
      times.push_back(time_afresh(call));
    }
    record(std::move(times));
    if (!options_.profile) return;
    session_.set_profiling(true);
    size_t runs = 0;
    for (const Stopwatch clock; runs < kFewestRuns || clock.seconds() < options_.seconds / 3; ++runs) {
      time_afresh(call);
      keep_fastest_profile("run");
    }
  }

  // Ones make a mask attend to everything, as a real one mostly does, but only 0 is an index into every table.
  void time_made_up_call() {
    try {
      time_call(lowering::example_call(session_.method().inputs(), 1));
    } catch (const Error&) {
      time_call(lowering::example_call(session_.method().inputs(), 0));
    }
  }

  void time_decoder() {
    const auto inputs = session_.method().inputs();
    const std::vector<lowering::Inputs> prompt = decoder_calls(inputs, 0, options_.prefill, options_.prefill);
    const std::vector<lowering::Inputs> steps = decoder_calls(inputs, options_.prefill, options_.decode, 1);
    std::vector<double> all_times;
    for (size_t round = 0; round < kDecoderRounds; ++round) {
      or_throw(session_.reset());
      const std::vector<double> prefill = time_phase(prompt, result_.prefill_tok_s, options_.prefill);
      const std::vector<double> decode = time_phase(steps, result_.decode_tok_s, options_.decode);
      if (round == 0) result_.first_ms = (prefill.empty() ? decode : prefill).front() * 1e3;
      const std::vector<double>& times = decode.empty() ? prefill : decode;
      all_times.insert(all_times.end(), times.begin(), times.end());
    }
    record(std::move(all_times));
    if (!options_.profile) return;
    session_.set_profiling(true);
    or_throw(session_.reset());
    profile_phase(prompt, "prefill");
    profile_phase(steps, "decode");
  }

 private:
  // Copying the inputs in counts, as it does for a caller who holds them elsewhere.
  double time(const lowering::Inputs& call) {
    const Stopwatch clock;
    lowering::set_inputs(session_, call);
    or_throw(session_.run());
    return clock.seconds();
  }

  // Without the reset, repeating a call could fill a cache.
  double time_afresh(const lowering::Inputs& call) {
    if (stateful_) or_throw(session_.reset());
    return time(call);
  }

  std::vector<double> time_phase(const std::vector<lowering::Inputs>& calls, std::optional<double>& best_rate,
                                 int64_t tokens) {
    std::vector<double> times;
    for (const lowering::Inputs& call : calls) times.push_back(time(call));
    if (tokens > 0) best_rate = std::max(best_rate.value_or(0), static_cast<double>(tokens) / sum(times));
    return times;
  }

  void profile_phase(const std::vector<lowering::Inputs>& calls, const std::string& phase) {
    for (const lowering::Inputs& call : calls) {
      time(call);
      keep_fastest_profile(phase);
    }
  }

  void keep_fastest_profile(const std::string& phase) {
    Profile profile{phase, {session_.profile().begin(), session_.profile().end()}};
    if (result_.profiles.empty() || result_.profiles.back().phase != phase) {
      result_.profiles.push_back(std::move(profile));
    } else if (profile.seconds() < result_.profiles.back().seconds()) {
      result_.profiles.back() = std::move(profile);
    }
  }

  void record(std::vector<double> times) {
    std::ranges::sort(times);
    result_.runs = times.size();
    result_.min_ms = times.front() * 1e3;
    result_.median_ms = times[times.size() / 2] * 1e3;
  }

  runtime::Session& session_;
  const BenchOptions& options_;
  BenchResult& result_;
  bool stateful_;
};

bool multiplies_bytes(const runtime::Model& model, const fb::Step& step) {
  if (step.work_as_Delegate() == nullptr) return false;
  const xnn::CheckedGraph graph = delegate_graph(model, step);
  return std::ranges::any_of(graph.nodes, [&](const xnn::Node& node) {
    return node.family != xnn::Family::kConvert && size_of(xnn::storage_type(graph.input(node, 0).datatype)) == 1;
  });
}

// Weights are read once in a call, so they come from wherever the whole model fits. Other operands have just been used.
void add_limits(const fb::Method& method, BenchResult& result) {
  constexpr double kWinogradSaving = 4;
  MachineLimits limits(result.threads);
  double footprint = 0;
  for (Profile& profile : result.profiles) {
    footprint = 0;
    for (const runtime::StepProfile& step : profile.steps) footprint += step.weight_bytes;
    for (uint32_t i = 0; i < profile.steps.size(); ++i) {
      const runtime::StepProfile& step = profile.steps[i];
      const bool on_bytes = multiplies_bytes(*result.model, *method.steps()->Get(i));
      const double saving = step.fast_path == "float32 Winograd" ? kWinogradSaving : 1;
      const double operand_bytes = step.bytes - step.weight_bytes;
      profile.least_seconds.push_back(
          std::max(step.operations / saving / limits.operations(on_bytes),
                   step.weight_bytes / limits.bytes(footprint) + operand_bytes / limits.bytes(operand_bytes)));
    }
  }
  result.limits = {limits.operations(false), limits.operations(true), limits.bytes(footprint)};
}

}  // namespace

double Profile::seconds() const {
  double total = 0;
  for (const runtime::StepProfile& step : steps) total += step.seconds;
  return total;
}

BenchResult bench(const ModelFile& file, std::optional<std::vector<formats::Array>> arrays, const BenchOptions& options,
                  const lowering::Notify& notify) {
  return_free_memory();
  const double resident_before = resident_bytes();
  const Stopwatch loading;
  const runtime::Model::Handle model = file.open(options.model.plain());
  const auto session = or_throw(runtime::Session::create(model, options.session));
  if (!options.method.empty()) or_throw(session->select(or_throw(model->find_method(options.method))));

  BenchResult result{.model = model};
  result.load_ms = loading.seconds() * 1e3;
  result.threads = session->threads();
  result.simd_target = runtime::simd_target();
  Bench bench(*session, options, result);
  lowering::Inputs call;
  if (options.prefill > 0 || options.decode > 0) {
    bench.time_decoder();
  } else if (arrays) {
    call = lowering::bind_call(session->method().inputs(), std::move(*arrays), notify);
    bench.time_call(call);
  } else {
    bench.time_made_up_call();
  }
  result.rss_mb = std::max(0.0, resident_bytes() - resident_before) / (1 << 20);

  if (options.profile) {
    result.steps = summarize_steps(*model, session->selected());
    add_limits(session->method().table(), result);
  }
  return result;
}

}  // namespace xg::tools
