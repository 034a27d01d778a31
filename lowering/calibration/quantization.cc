#include "lowering/calibration/quantization.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/table.h"
#include "graph/bodies.h"
#include "graph/queries.h"
#include "lowering/calibration/call.h"
#include "lowering/calibration/compensation.h"
#include "lowering/calibration/format_choice.h"
#include "lowering/calibration/own_text.h"
#include "lowering/report.h"
#include "lowering/stages.h"

namespace xg::lowering {
namespace {

using graph::Value;
using passes::WeightFormat;

constexpr size_t kTextLength = 192;
constexpr size_t kTextsToCalibrate = 32;
constexpr size_t kTextsToChoose = 8;
constexpr size_t kTextsToReport = 3;

// As they are stored in the export. Views of one storage count once.
int64_t weight_bytes(const graph::Graph& graph) {
  std::map<const std::byte*, int64_t> sizes;
  for (const Value node : nodes_at_any_depth(graph)) {
    const auto* constant = node->as<graph::Constant>();
    if (constant == nullptr || std::ranges::count(constant->tensor.strides, 0) > 0) continue;
    int64_t& size = sizes[constant->tensor.data];
    size = std::max(size, graph::example_bytes(node));
  }
  int64_t total = 0;
  for (const auto& entry : sizes) total += entry.second;
  return total;
}

// The calls whose index leaves a remainder of 3 by 4, or the others.
CallSource share_of(const CallSource& calls, bool is_quarter) {
  return {is_quarter ? calls.count / 4 : calls.count - calls.count / 4, [=](size_t index, const auto& inputs) {
            return calls.read(is_quarter ? 4 * index + 3 : index + index / 3, inputs);
          }};
}

CallSource made_up_call(const runtime::Session& session) {
  Call call;
  for (formats::Array& array : example_call(session.method().inputs(), 1)) {
    call.push_back(graph::Tensor::from_bytes(array.dtype, array.shape, std::move(array.data)));
  }
  return {1, [call](size_t, const auto&) { return call; }};
}

// One graph's way from float to its formats.
class Quantization {
 public:
  Quantization(graph::Graph& graph, const Agreement& agreement, const LowerOptions& options)
      : graph_(graph), options_(options), saved_(graph), tried_(graph), recipe_{.caches = agreement.caches} {
    if (options.quantize != QuantizeScheme::kNone) recipe_.weights = weight_options(agreement.has_several_methods);
    if (options.calibration.count > 0) {
      judge_on(options.calibration, counted(options.calibration.count, "calibration call"));
    } else if ((decoder_ = Decoder::recognize(graph))) {
      const Excursion excursion(graph, saved_);
      give_all_logits(graph);
      tried_ = Roots(graph);
    }
    if (!recipe_.weights || recipe_.weights->format != WeightFormat::kInt4) return;
    if (agreement.has_several_methods) {
      remark_ = "4-bit weights were only rounded, since several methods cannot be calibrated\n";
    } else {
      study();
    }
  }

  passes::QuantizerResult apply() {
    passes::QuantizerResult result = recipe_.apply(graph_);
    if (recipe_.weights || !recipe_.caches.empty()) show_stage("quantize", graph_, options_);
    return result;
  }

  const std::string& remark() const { return remark_; }

  // After apply().
  void measure(const formats::SharedBytes& archive, QuantizationReport& report) {
    const graph::Values outputs = float_outputs(tried_.outputs);
    if (outputs.empty()) refuse("no output is a float");
    if (recipe_.weights) recipe_.weights->progress = {};
    GraphRunner quantized =
        decoder_ ? recipe_.runner(graph_, tried_) : GraphRunner(graph_, float_outputs(graph_.outputs));
    if (judges_.count == 0 && decoder_) {
      judge_on(decoder_->sample(quantized, kTextsToReport, kTextLength, 2, {}));
    } else if (judges_.count == 0) {
      const Result<CallSource> sample = catching([&] { return sample_call(archive); });
      const bool fits = sample.ok() && catching([&] { return quantized.run(sample->read(0, {})), true; }).ok();
      judge_on(fits ? *sample : made_up_call(quantized.session()),
               fits ? "the export's sample inputs" : "made-up inputs");
    }
    GraphRunner exact(graph_, outputs, tried_);
    DistanceMeter meter(outputs, has_distribution());
    size_t index = 0;
    for_each_call(judges_, tried_.inputs, "measuring the error", is_asked_to_measure() ? options_.progress : Progress(),
                  [&](const Call& call) {
                    for (GraphRunner* runner : {&exact, &quantized}) runner->run(call, judges_.restarts_at(index));
                    for (size_t i = 0; i < outputs.size(); ++i) meter.add(i, exact.result(i), quantized.result(i));
                    ++index;
                  });
    const Distance& distance = report.distance.emplace(meter.result());
    report.text += cat("SQNR against the float model: ", format_fixed(distance.sqnr_db, 1), " dB on ", judges_text_,
                       outputs.size() > 1 ? cat(", for the worst of ", outputs.size(), " outputs") : "", '\n',
                       distance.kl ? cat("KL divergence from it: ", format_fixed(*distance.kl, 4), '\n') : "");
  }

  bool is_asked_to_measure() const { return options_.calibration.count > 0 && !float_outputs(saved_.outputs).empty(); }

 private:
  passes::QuantizerOptions weight_options(bool has_several_methods) {
    const QuantizeScheme scheme = options_.quantize;
    const bool widens = scheme == QuantizeScheme::k8da4w && !options_.round_only;
    const auto calibrate = [this](const graph::Values& watched, const passes::ShowValue& show) {
      show_values(watched, show);
    };
    return {.calibrate = scheme == QuantizeScheme::kInt8 ? calibrate : passes::Calibrate(),
            .format = scheme == QuantizeScheme::k8da4w || scheme == QuantizeScheme::kAuto ? WeightFormat::kInt4
                      : scheme == QuantizeScheme::kFloat16                                ? WeightFormat::kFloat16
                                                                                          : WeightFormat::kInt8,
            .group_size = options_.group_size,
            .widens_output = widens,
            .widens_tables = widens && has_several_methods,
            .plan = &plan_,
            .skip = options_.skip,
            .quantize_inputs = options_.quantized_inputs,
            .quantize_outputs = options_.quantized_outputs,
            .progress = options_.progress};
  }

  void show_values(const graph::Values& watched, const passes::ShowValue& show) {
    if (watched.empty()) return;
    GraphRunner runner(graph_, watched);
    runner.run_all(options_.calibration, graph_.inputs, "calibrating", options_.progress, [&](size_t) {
      for (size_t index = 0; index < watched.size(); ++index) {
        if (std::ranges::any_of(runner.result(index), [](float x) { return std::isnan(x); })) {
          fail(Code::kInvalidArgument, "it cannot calibrate, since it gives NaN at ", watched[index]->origin->text());
        }
        show(index, runner.result(index));
      }
    });
  }

  bool has_distribution() const { return decoder_.has_value() || options_.most_kl > 0; }

  void judge_on(CallSource calls, std::string text) {
    judges_ = std::move(calls);
    judges_text_ = std::move(text);
  }
  void judge_on(const Decoder::Texts& texts) {
    judge_on(decoder_->calls(texts), cat(texts.size() * texts[0].size(), " tokens of its own text"));
  }

  // Returns the calls to compensate on. Formats are chosen on others, since on these the errors look too small.
  CallSource gather_calls(bool chooses) {
    const CallSource& given = options_.calibration;
    if (!decoder_) {
      if (!chooses || options_.round_only) return given;
      if (given.count < 4 || !graph_.updates.empty()) return {};
      judge_on(share_of(given, true), cat("every fourth of ", judges_text_));
      return share_of(given, false);
    }
    if (options_.round_only && !chooses) return {};
    // In 8 bits the model writes much the same, and four times as fast.
    const passes::QuantizerOptions int8 = {.plan = &plan_, .skip = options_.skip, .progress = options_.progress};
    GraphRunner writer = Recipe{int8}.runner(graph_, tried_);
    if (chooses) judge_on(decoder_->sample(writer, kTextsToChoose, kTextLength, 2, options_.progress));
    if (options_.round_only) return {};
    return decoder_->calls(decoder_->sample(writer, kTextsToCalibrate, kTextLength, 1, options_.progress));
  }

  void study() {
    const bool chooses = options_.quantize == QuantizeScheme::kAuto;
    if (chooses && ((!decoder_ && options_.calibration.count == 0) || float_outputs(saved_.outputs).empty())) {
      fail(Code::kInvalidArgument,
           "--quantize auto needs a float output, and typical inputs: give them with --calibrate");
    }
    const Excursion excursion(graph_, tried_);
    if (const CallSource calls = gather_calls(chooses); !options_.round_only && calls.count > 0) {
      compensate(graph_, calls, *recipe_.weights);
    } else if (!options_.round_only) {
      remark_ =
          chooses
              ? "4-bit weights were only rounded, since compensating takes four calls and a model without state\n"
              : "4-bit weights were only rounded; typical inputs, given with --calibrate, would bring them closer\n";
    }
    if (chooses) choose_formats(graph_, saved_, recipe_, judges_, has_distribution(), options_);
  }

  graph::Graph& graph_;
  const LowerOptions& options_;
  Roots saved_;  // The float model.
  Roots tried_;  // The same, but a decoder gives the logits of every token.
  passes::WeightPlan plan_;
  Recipe recipe_;
  std::optional<Decoder> decoder_;  // Only if it is to write its own text.
  CallSource judges_;
  std::string judges_text_;
  std::string remark_;
};

std::string caches_text(const passes::CacheFormats& caches) {
  std::map<DType, size_t> counts;
  for (const auto& [name, dtype] : caches) ++counts[dtype];
  std::string text;
  for (const auto& [dtype, count] : counts)
    text += cat("Stored as ", name_of(dtype), ": ", counted(count, "cache"), '\n');
  return text;
}

}  // namespace

void check_quantization_options(const LowerOptions& options) {
  const auto require = [](bool holds, const std::string& message) {
    if (!holds) fail(Code::kInvalidArgument, message);
  };
  const QuantizeScheme scheme = options.quantize;
  const bool has_groups = scheme == QuantizeScheme::k8da4w || scheme == QuantizeScheme::kAuto;
  require(scheme != QuantizeScheme::kNone || (options.skip.empty() && options.calibration.count == 0),
          "--skip and --calibrate need --quantize");
  require(scheme != QuantizeScheme::kInt8 || options.calibration.count > 0,
          "--quantize int8 needs typical inputs: give them with --calibrate, or use dynamic-int8, which needs none");
  require(options.group_size > 0 && options.group_size % 32 == 0,
          cat("the group size must be a multiple of 32, not ", options.group_size));
  require(has_groups || options.group_size == LowerOptions().group_size, "--group-size needs --quantize 8da4w or auto");
  require(has_groups || !options.round_only, "--round-only needs --quantize 8da4w or auto");
  for (const auto& row : kLimits)
    require(options.*row.own >= 0 && options.*row.own < 1e12, cat(flag_for(row.name), " must be above 0"));
  require((scheme == QuantizeScheme::kAuto) == (options.most_mb + options.most_kl + options.least_sqnr > 0),
          "--quantize auto needs --most-mb, --most-kl or --least-sqnr, and they need it");
  require(options.cache_bits == 0 || options.cache_bits == 8 || options.cache_bits == 16,
          cat("--cache-bits must be 16 or 8, not ", options.cache_bits));
  require(scheme == QuantizeScheme::kNone || scheme == QuantizeScheme::kInt8 ||
              (!options.quantized_inputs && !options.quantized_outputs),
          "quantized inputs and outputs need fixed scales, which only --quantize int8 gives");
}

Agreement Agreement::among(const std::vector<const graph::Graph*>& methods, const LowerOptions& options) {
  Agreement agreement = {.has_several_methods = methods.size() > 1};
  if (agreement.has_several_methods && options.quantize == QuantizeScheme::kAuto) {
    refuse("--quantize auto cannot measure a model of several methods");
  }
  bool has_cache = false;
  for (const graph::Graph* method : methods) {
    has_cache = passes::choose_cache_formats(*method, options.cache_bits, agreement.caches) || has_cache;
  }
  if (!has_cache && options.cache_bits != 0)
    fail(Code::kInvalidArgument, "--cache-bits needs a model whose attention reads state");
  return agreement;
}

passes::QuantizerResult quantize_model(graph::Graph& graph, const LowerOptions& options) {
  return Quantization(graph, Agreement::among({&graph}, options), options).apply();
}

QuantizationReport quantize_and_measure(graph::Graph& graph, const formats::SharedBytes& archive,
                                        const Agreement& agreement, const LowerOptions& options) {
  QuantizationReport report = {.float_bytes = static_cast<uint64_t>(weight_bytes(graph))};
  Quantization quantization(graph, agreement, options);
  const passes::QuantizerResult result = quantization.apply();
  if (options.quantize == QuantizeScheme::kNone && options.cache_bits == 0) return {};
  if (options.quantize != QuantizeScheme::kNone) report.text = quantized_text(result, options.quantize);
  report.text += caches_text(agreement.caches) + quantization.remark();
  // What the user did not ask for must not stop the lowering.
  const Result<bool> measured = catching([&] { return quantization.measure(archive, report), true; });
  if (quantization.is_asked_to_measure()) or_throw(measured);
  if (!measured.ok()) report.text += cat("SQNR not measured: ", measured.status().message(), '\n');
  return report;
}

}  // namespace xg::lowering
