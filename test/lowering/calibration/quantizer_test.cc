#include <algorithm>
#include <cmath>

#include "base/half.h"
#include "graph/quantized.h"
#include "importers/pt2/importer.h"
#include "lowering/calibration/signal_to_noise.h"
#include "lowering/report.h"
#include "passes/quantizer/histogram.h"
#include "test/lowering/calibration/fixture.h"
#include "test/support/files.h"
#include "tools/inspect/summary.h"
#include "tools/verify/step_checker.h"

namespace xg::tools {
namespace {

using namespace graph;
using enum QuantizeScheme;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Quantizer : public ModelTest {
 protected:
  // Quantizes and lowers the model, checks every step, and returns its SQNR against the float model.
  double quantize(Value result, LowerOptions options) {
    output("result", result);
    const CallSource calls = draw_calls(4);
    options.calibration = calls;
    std::vector<Tensor> wanted;
    Interpreter interpreter(graph());
    for (size_t i = 0; i < calls.count; ++i) wanted.push_back(interpreter.run(calls.read(i, {})).at(0));

    outcome_ = quantize_model(graph(), options);
    report_ = quantized_text(outcome_, options.quantize);
    passes::Tally tally;
    finish_model(graph(), options, tally);
    opened_ = write_and_open(graph());
    if (options.quantized_inputs) return 0;

    StepChecker checker(graph(), opened_, 1);
    const auto session = or_throw(runtime::Session::create(opened_.model, {.threads = 1}));
    SignalToNoise ratio;
    for (size_t i = 0; i < calls.count; ++i) {
      EXPECT_EQ(checker.run(calls.read(i, {})), std::nullopt);
      set_inputs(*session, calls.read(i, {}));
      or_throw(session->run());
      const float* got = or_throw(session->output(0)).as<float>();
      for (const double value : wanted[i].floats()) ratio.add(value, *got++);
    }
    return ratio.decibels();
  }

  size_t delegated(const std::string& name) { return opened_.written.delegated[name]; }
  uint64_t bytes_of(const std::string& dtype) const { return summarize(opened_.model).weight_bytes[dtype]; }

  QuantizedWeight only_weight() const {
    const Values nodes = graph().live_nodes();
    return quantized_weight((*std::ranges::find_if(nodes, &Node::is<Linear>))->input(1)).value();
  }

  passes::QuantizerResult outcome_;
  std::string report_;
  OpenedGraph opened_;
};

TEST_F(Quantizer, AResidualNetworkIsInt8FromEndToEnd) {
  const Value image = permute(random({2, 3, 12, 12}), {0, 2, 3, 1});
  const Value stem = make(MaxPool{{.size = {2, 2}, .stride = {2, 2}}}, {relu(conv("stem", image, 8))});
  const Value block = relu(add(stem, conv("block.1", relu(conv("block.0", stem, 8, 8)), 8)));
  const Value joined = concat({block, conv("side", stem, 4)}, 3);
  const Value pooled = reshape(reduce(ReduceOp::kMean, joined, {1, 2}), {2, 12});
  EXPECT_GT(quantize(dense("head", pooled, 5), {.quantize = kInt8}), 35);
  EXPECT_EQ(delegated("XNNConvert"), 2U);
  EXPECT_EQ(delegated("XNNClamp"), 0U);
  EXPECT_EQ(opened_.written.kernel_steps, opened_.written.kernels["Copy"].size()) << "only the permute may be one";
  EXPECT_EQ(outcome_.integer_operations, 2U);
}

TEST_F(Quantizer, AReluAfterAPoolCostsNoStepAndNoPrecision) {
  const Value pooled = make(MaxPool{{.size = {2, 2}, .stride = {2, 2}}}, {conv("first", random({1, 8, 8, 4}), 8)});
  EXPECT_GT(quantize(conv("second", relu(pooled), 4), {.quantize = kInt8}), 35);
  EXPECT_EQ(count("Clamp"), 0U);
  EXPECT_EQ(delegated("XNNConvert"), 2U);
}

TEST_F(Quantizer, AMaskStaysInFloat) {
  const Value x = random({6, 32});
  const Value masked = add(dense("scores", x, 4), numbers({4}, {0, -HUGE_VAL, 0, -1e9}));
  EXPECT_GT(quantize(dense("mix", make(Normalize{NormalizeOp::kSoftmax, 1}, {masked}), 8), {.quantize = kInt8}), 35);
  EXPECT_EQ(outcome_.integer_operations, 0U);
}

TEST_F(Quantizer, ADeadChannelKeepsItsBias) {
  const Value weight = mul(weights({3, 32}), numbers({3, 1}, {0.2, 0, 1e-12}));
  EXPECT_GT(quantize(linear(random({8, 32}), weight, numbers({3}, {0, 1.5, -2})), {.quantize = kInt8}), 40);
  EXPECT_EQ(opened_.written.kernel_steps, 0U);
  EXPECT_EQ(delegated("XNNConvert"), 2U);
}

TEST_F(Quantizer, TheBiasTakesBackWhatRoundingTheWeightsShifts) {
  // Beside the first weight the others round to 0, and with inputs near 10 they are a third of the result.
  std::vector<double> row(512, 0.001);
  row[0] = 1;
  const Value x = binary(Fn::kAdd, random({16, 512}), 10);
  EXPECT_GT(quantize(linear(x, numbers({1, 512}, row)), {.quantize = kInt8}), 40);
}

TEST_F(Quantizer, InputsAndOutputsBecomeInt8EvenBesideFloatOperations) {
  const Value scores = dense("head", unary(Fn::kSin, random({4, 32})), 8);
  quantize(make(Normalize{NormalizeOp::kSoftmax, 1}, {scores}),
           {.quantized_inputs = true, .quantized_outputs = true, .quantize = kInt8});
  EXPECT_EQ(opened_.model->inputs()[0].dtype, DType::kI8);
  EXPECT_NEAR(opened_.model->inputs()[0].quantization.value().scale, 2.0 / 255, 2e-4);
  EXPECT_EQ(opened_.model->outputs()[0].quantization.value().zero_point, -128);
}

TEST_F(Quantizer, CalibrationFollowsState) {
  const Value total = state("total", {4, 32});
  const Value next = add(total, unary(Fn::kAbs, random({4, 32})));
  graph().updates.push_back({total, next});
  EXPECT_GT(quantize(dense("head", next, 8), {.quantize = kInt8}), 35);
}

TEST_F(Quantizer, DynamicLayersShareOneQuantizedInput) {
  const Value x = random({1, dim("tokens"), 64});
  EXPECT_GT(quantize(mul(dense("gate", x, 48), dense("up", x, 48)), {.quantize = kDynamicInt8}), 38);
  EXPECT_EQ(delegated("XNNConvert"), 1U);
  EXPECT_EQ(bytes_of("int8"), 2U * 48 * 64);
}

TEST_F(Quantizer, SaysWhatItLeavesAndWhy) {
  const Value image = conv("depthwise", conv("full", random({1, 4, 4, 6}), 8), 8, 8);
  const Value rows = dense("blocks.1.inner.fc", dense("blocks.10.fc", reshape(image, {16, 8}), 8), 8);
  in_module("scores");
  EXPECT_GT(quantize(linear(rows, rows), {.quantize = kDynamicInt8, .skip = {"blocks.1"}}), 35);
  EXPECT_THAT(report_, AllOf(HasSubstr("named by --skip (blocks.1.inner.fc)"), Not(HasSubstr("blocks.10")),
                             HasSubstr("dynamic quantization (depthwise)"), HasSubstr("at run time (scores)")));
  EXPECT_EQ(bytes_of("int8"), 8U * 9 * 6 + 8 * 8);
}

TEST(QuantizerOnExports, RoundsLearnedWeightsOnly) {
  const std::string path = XG_TEST_DIR "/fixtures/cases/audio_front_end/model.pt2";
  const formats::SharedBytes archive = formats::map_file(path);
  for (const QuantizeScheme scheme : {kInt8, kDynamicInt8, k8da4w}) {
    const LowerOptions options = {.quantize = scheme, .calibration = sample_call(archive)};
    passes::Tally tally;
    Graph graph = importers::import_pt2(archive);
    simplify_model(graph, options, tally);
    std::vector<std::string> rounded;
    for (const auto& [place, kind, format, reason] : quantize_model(graph, options).layers) {
      if (!format.empty()) rounded.push_back(place);
    }
    EXPECT_THAT(rounded, ::testing::ElementsAre("head"));
  }
}

TEST_F(Quantizer, TakesFloat64Layers) {
  const Value product = linear(random({2, 32}, -1, 1, DType::kF64), weights({8, 32}, -1, 1, DType::kF64));
  EXPECT_GT(quantize(cast(product, DType::kF32), {.quantize = kDynamicInt8}), 38);
  EXPECT_EQ(bytes_of("int8"), 8U * 32);
}

TEST_F(Quantizer, APatternMayBeAGlobOrLeaveOutOuterModules) {
  const Value x = dense("model.b.fc", dense("model.a.fc", random({2, 8}), 8), 8);
  quantize(dense("model.head", dense("model.a.out", x, 8), 8), {.quantize = kInt8, .skip = {"*.[ab].fc", "head"}});
  EXPECT_THAT(report_, HasSubstr("(model.a.fc, model.b.fc, model.head)"));
  EXPECT_EQ(bytes_of("int8"), 64U);
}

TEST_F(Quantizer, RefusesAPatternThatMatchesNothingAndAQuantizedModel) {
  output("result", dense("head", random({2, 8}), 8));
  const auto refusal = [&](const LowerOptions& options) { return error_of([&] { quantize_model(graph(), options); }); };
  EXPECT_THAT(refusal({.quantize = kDynamicInt8, .skip = {"haed"}}), HasSubstr("'haed' matches no module"));
  EXPECT_EQ(refusal({.quantize = kDynamicInt8}), "");
  EXPECT_THAT(refusal({.quantize = k8da4w}), HasSubstr("quantized already"));
}

TEST_F(Quantizer, RefusesToCalibrateOnNaN) {
  in_module("root");
  output("result", dense("head", unary(Fn::kSqrt, random({2, 8})), 8));
  EXPECT_THAT(error_of([&] { quantize_model(graph(), {.quantize = kInt8, .calibration = draw_calls(2)}); }),
              AllOf(HasSubstr("call 1 of 2"), HasSubstr("NaN"), HasSubstr("in root")));
}

TEST_F(Quantizer, RefusesOptionsThatContradict) {
  const auto refusal = [](const LowerOptions& options) {
    return error_of([&] { check_quantization_options(options); });
  };
  EXPECT_THAT(refusal({.quantize = kInt8}), HasSubstr("--calibrate"));
  EXPECT_THAT(refusal({.quantize = k8da4w, .group_size = 48}), HasSubstr("multiple of 32"));
  EXPECT_THAT(refusal({.quantize = kDynamicInt8, .group_size = 64}), HasSubstr("8da4w"));
  EXPECT_THAT(refusal({.quantized_inputs = true, .quantize = kDynamicInt8}), HasSubstr("fixed scales"));
  EXPECT_THAT(refusal({.skip = {"head"}}), HasSubstr("--quantize"));
}

TEST_F(Quantizer, BalancingANormTamesAnOutlier) {
  std::vector<double> gains(64, 1);
  gains[5] = 60;
  const Value gain = numbers({64}, gains);
  const Value normed = make(Normalize{NormalizeOp::kLayer, 1, 1e-5F}, {random({16, 64}), gain, weights({64})});
  const Value product = linear(normed, div(weights({64, 64}, -0.2, 0.2), gain));
  // This norm has a reader that needs it as it is.
  const Value shared = make(Normalize{NormalizeOp::kRms, 1, 1e-5F}, {product, weights({64})});
  EXPECT_GT(quantize(add(shared, dense("after", shared, 64)), {.quantize = kDynamicInt8}), 35);
  EXPECT_EQ(outcome_.balanced_norms, 1U);
}

class TiedTable : public Quantizer {
 protected:
  Value logits(DType dtype) {
    const Value table = cast(weights({512, 64}, -1, 1, dtype), DType::kF32);
    const Value rows = embedding("tokens", table, random({1, 5}, 0, 7, DType::kI64));
    in_module("head");
    return linear(rows, table);
  }
};

TEST_F(TiedTable, IsStoredOnceIn8Bits) {
  EXPECT_GT(quantize(logits(DType::kF32), {.quantize = kDynamicInt8}), 40);
  EXPECT_LT(opened_.model->data().size(), 512 * 64 * 1.2);
}

TEST_F(TiedTable, IsStoredOnceIn4Bits) {
  EXPECT_GT(quantize(logits(DType::kBF16), {.quantize = k8da4w, .round_only = true}), 20);
  EXPECT_LT(opened_.model->data().size(), 512 * 64 * 0.9);
}

TEST_F(TiedTable, StaysIn8BitsAsAnOutputLayer) {
  EXPECT_GT(quantize(logits(DType::kBF16), {.quantize = k8da4w}), 40);
  EXPECT_THAT(report_, HasSubstr("a vocabulary loses most"));
}

TEST_F(TiedTable, IsStoredOnceInFloat16) {
  EXPECT_GT(quantize(logits(DType::kF32), {.quantize = kFloat16}), 70);
  EXPECT_LT(opened_.model->data().size(), 512 * 64 * 2.1);
}

TEST_F(TiedTable, StaysInFloatIfTheHeadDoes) {
  EXPECT_GT(quantize(logits(DType::kF32), {.quantize = k8da4w, .skip = {"head"}}), 100);
  EXPECT_THAT(report_, HasSubstr("shares its table with head"));
}

TEST_F(Quantizer, GroupsShrinkToFitTheColumns) {
  const Value x = dense("odd", dense("narrow", dense("wide", random({3, 128}), 96), 40), 8);
  EXPECT_GT(quantize(x, {.quantize = k8da4w, .group_size = 64}), 18);
  EXPECT_EQ(outcome_.layers.at(0).format, "4 bits in groups of 64");
  EXPECT_EQ(outcome_.layers.at(1).format, "4 bits in groups of 32");
  EXPECT_EQ(outcome_.layers.at(2).format, "int8 per channel");
  EXPECT_EQ(opened_.written.kernel_steps, 0U);
}

TEST_F(Quantizer, GroupScalesAreAboutTheBestThatBfloat16Holds) {
  const Value weight = mul(weights({64, 64}), weights({64, 64}));
  quantize(linear(random({2, 64}), weight), {.quantize = k8da4w, .round_only = true});
  EXPECT_TRUE(graph().notes.empty()) << "the scales needed no further rounding";
  const std::vector<double> values = evaluate_constant(weight).floats();
  const std::vector<double> scales = evaluate_constant(only_weight().scales).floats();
  double chosen = 0;
  double best = 0;
  for (size_t group = 0; group < scales.size(); ++group) {
    const auto error = [&](double scale) {
      double sum = 0;
      for (const double x : std::span(values).subspan(group * 32, 32)) {
        sum += std::pow(x - std::clamp(std::nearbyint(x / scale), -8.0, 7.0) * scale, 2);
      }
      return sum;
    };
    double least = HUGE_VAL;
    for (uint16_t bits = float_to_bf16(0.01F); bits < float_to_bf16(0.5F); ++bits) {
      least = std::min(least, error(bf16_to_float(bits)));
    }
    chosen += error(scales[group]);
    best += least;
  }
  EXPECT_LT(chosen, 1.01 * best);
}

TEST_F(Quantizer, ZerosAndInfinitiesAmongTheWeightsAreSafe) {
  in_module("zeros");
  const Value zeros = linear(random({2, 32}), weights({32, 32}, 0, 0), weights({32}));
  in_module("infinite");
  std::vector<double> values(64, 0.5);
  values.back() = HUGE_VAL;
  const Value infinite = linear(zeros, make(Constant{Tensor::from_floats(DType::kF32, {2, 32}, values), true}));
  EXPECT_GT(quantize(slice(infinite, 1, 0, 1), {.quantize = k8da4w}), 100);
  EXPECT_THAT(report_, HasSubstr("infinity or NaN (infinite)"));
}

TEST(Histogram, CutsOffARareOutlierButNotAFlatRange) {
  std::vector<float> numbers(1 << 16);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = 4 * static_cast<float>(i) / 65535 - 1;
  passes::Histogram histogram;
  for (int i = 0; i < 200; ++i) histogram.add(numbers);
  EXPECT_NEAR(histogram.choose_parameters().scale, 4.0 / 255, 1e-4);
  EXPECT_EQ(histogram.choose_parameters().zero_point, -64);
  histogram.add(std::array{12.0F, NAN, -HUGE_VALF});
  EXPECT_LT(histogram.choose_parameters().scale, 5.0 / 255);
  EXPECT_TRUE(is_reversible(passes::Histogram().choose_parameters()));
}

}  // namespace
}  // namespace xg::tools
