#include "tools/verify/verify.h"

#include <algorithm>

#include "base/os/temporary_file.h"
#include "lowering/calibration/call_source.h"
#include "schema/program/container.h"
#include "test/lowering/calibration/fixture.h"
#include "test/support/files.h"
#include "tools/verify/layer_errors.h"
#include "tools/verify/pass_checker.h"
#include "tools/verify/step_checker.h"

namespace xg::tools {
namespace {

using namespace graph;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Verify : public ModelTest {
 protected:
  void lower(Value result, LowerOptions options = {}) {
    output("result", result);
    options.calibration = calls_ = draw_calls(2);
    if (options.quantize != QuantizeScheme::kNone) quantize_model(graph(), options);
    passes::Tally tally;
    finish_model(graph(), options, tally);
    opened_ = write_and_open(graph());
  }

  std::string departure() const {
    StepChecker checker(graph(), opened_, 1);
    std::optional<std::string> found;
    for (size_t i = 0; i < calls_.count && !found; ++i) found = checker.run(calls_.read(i, {}));
    return found.value_or("");
  }

  // Writes the file again, with other bytes in place of a constant's.
  void plant_fault(Value constant, Value replacement) {
    const auto text_of = [](Value value) {
      const Tensor tensor = evaluate_constant(value).dense();
      return std::string(reinterpret_cast<const char*>(tensor.data), tensor.bytes().size());
    };
    const TemporaryPath temporary = or_throw(TemporaryPath::create());
    AtomicFile file = or_throw(AtomicFile::create(temporary.path()));
    opened_.written = serializer::write_xnng(graph(), file);
    std::string contents(file.size(), '\0');
    or_throw(file.read(0, std::as_writable_bytes(std::span(contents))));
    const size_t at = contents.find(text_of(constant));
    ASSERT_NE(at, std::string::npos);
    const std::string wrong = text_of(replacement);
    contents.replace(at, wrong.size(), wrong);
    const Bytes bytes = std::as_bytes(std::span(contents));
    const schema::Container container = or_throw(schema::parse_container(bytes));
    schema::FileHeader header = container.header;
    header.data_checksum = schema::checksum(container.data);
    or_throw(file.overwrite(0, bytes));
    or_throw(file.overwrite(0, std::as_bytes(std::span(&header, 1))));
    or_throw(file.commit());
    opened_.model = or_throw(runtime::Model::open(temporary.path()));
  }

  Value layer_in(const std::string& module) const {
    const Values nodes = graph().live_nodes();
    return *std::ranges::find_if(nodes,
                                 [&](Value node) { return node->is<Linear>() && node->origin->module == module; });
  }

  Value three_layers() {
    return dense("last", relu(dense("middle", relu(dense("first", random({8, 64}), 64)), 64)), 8);
  }

  void expect_fault_in_the_middle(QuantizeScheme scheme) {
    lower(three_layers(), {.quantize = scheme});
    EXPECT_EQ(departure(), "");
    const Value integers = layer_in("middle")->input(1)->input(0);
    plant_fault(integers, flip(slice(integers, 0, 0, 1), 1));
    EXPECT_THAT(departure(), AllOf(HasSubstr("in middle"), Not(HasSubstr("in last"))));
  }

  CallSource calls_;
  OpenedGraph opened_;
};

TEST_F(Verify, NamesTheStepWithASlightlyWrongWeight) {
  lower(three_layers());
  EXPECT_EQ(departure(), "");
  const Value weight = layer_in("middle")->input(1);
  plant_fault(weight, binary(Fn::kMultiply, weight, 1.002));
  EXPECT_THAT(departure(), AllOf(HasSubstr("step 1 (XNNFullyConnected)"), HasSubstr("in middle at model.py:7"),
                                 Not(HasSubstr("first")), Not(HasSubstr("last"))));
}

TEST_F(Verify, FindsOneWrongChannelInStaticInt8) { expect_fault_in_the_middle(QuantizeScheme::kInt8); }
TEST_F(Verify, FindsOneWrongChannelInDynamicInt8) { expect_fault_in_the_middle(QuantizeScheme::kDynamicInt8); }

TEST_F(Verify, FindsAFaultInAKernel) {
  const Value gain = weights({32});
  const Value x = dense("first", random({4, 32}), 32);
  in_module("norm");
  lower(make(Normalize{NormalizeOp::kRms, 1, 1e-6F}, {x, gain}));
  plant_fault(gain, full({1}, NAN));
  EXPECT_THAT(departure(), AllOf(HasSubstr("in norm"), HasSubstr("4 of 128 elements differ")));
}

TEST_F(Verify, ANanInABranchThatIsNotTakenIsNoFault) {
  const Value x = random({3, 4});
  const Value untaken = relu(dense("logarithms", unary(Fn::kLog, x), 7));
  const Value is_large = binary(Fn::kLess, scalar(100), reduce(ReduceOp::kSum, x, {0, 1}));
  lower(where(is_large, untaken, dense("plain", x, 7)));
  EXPECT_EQ(departure(), "");
}

TEST_F(Verify, NamesThePassThatChangedTheResults) {
  const Value scores = three_layers();
  output("result", scores);
  const CallSource calls = draw_calls(2);
  PassChecker versions;
  const auto change = [&](const char* stage, Value result, bool keeps_results) {
    graph().outputs[0].value = result;
    versions.record(stage, graph(), keeps_results);
    return versions.check(graph(), calls).value_or("");
  };
  EXPECT_EQ(change("import", scores, false), "");
  EXPECT_EQ(change("rounding", binary(Fn::kDivide, binary(Fn::kMultiply, scores, 3), 3), true), "");
  const Value doubled = binary(Fn::kMultiply, scores, 2);
  EXPECT_EQ(change("on_purpose", doubled, false), "");
  EXPECT_THAT(change("faulty", binary(Fn::kMultiply, doubled, 1.002), true),
              HasSubstr("pass faulty changes output result"));
  EXPECT_THAT(change("later", binary(Fn::kMultiply, scores, 2.004), true), HasSubstr("pass faulty"));
}

TEST_F(Verify, DriftDoesNotPileUp) {
  // Each layer multiplies any difference in its input, so the two ends have nothing in common.
  Value x = random({4, 32});
  for (int layer = 0; layer < 12; ++layer) x = unary(Fn::kSin, binary(Fn::kMultiply, dense("layer", x, 32), 30));
  lower(x);
  EXPECT_EQ(departure(), "");
}

TEST_F(Verify, CancellationWithinAStepIsNoFault) {
  const Value x = binary(Fn::kAdd, random({4, 256}), 1e4);
  const Value weight = weights({8, 128});
  lower(linear(x, concat({weight, unary(Fn::kNegate, weight)}, 1)));
  EXPECT_EQ(departure(), "");
}

TEST_F(Verify, RanksTheLayerWithAnOutlierFirst) {
  for (const QuantizeScheme scheme : {QuantizeScheme::kDynamicInt8, QuantizeScheme::kInt8}) {
    std::vector<double> gains(64, 1);
    gains[0] = 100;
    const Value gain = numbers({64}, gains);
    const Value x = graph().inputs.empty() ? random({8, 64}) : graph().inputs[0].value;
    const Value spiky = mul(dense("first", x, 64), gain);
    in_module("middle");
    graph().outputs = {{"result", dense("last", linear(spiky, div(weights({64, 64}), gain)), 8)}};
    const LowerOptions options = {.quantize = scheme, .calibration = draw_calls(2)};
    quantize_model(graph(), options);
    const std::vector<LayerError> layers = rank_layers(graph(), options.calibration, options);
    ASSERT_EQ(layers.size(), 3U);
    EXPECT_EQ(layers[0].name, "middle");
    EXPECT_LT(layers[0].ratio.decibels(), 25);
    EXPECT_GT(layers[1].ratio.decibels(), layers[0].ratio.decibels() + 10);
  }
}

TEST(VerifyFile, FollowsStateOverCalls) {
  const CallSource calls = call_files({fixture("prompt.npz"), fixture("step.npz")}, [](const std::string&) {});
  const VerifyReport report =
      or_throw(verify(fixture("decoder.pt2"), calls, {.quantize = QuantizeScheme::kDynamicInt8}));
  EXPECT_TRUE(report.passed);
  EXPECT_THAT(report.text, AllOf(HasSubstr("on 2 calls"), HasSubstr("dB  head")));
}

TEST(VerifyFile, TakesFloatCallsForInt8Inputs) {
  const CallSource calls = call_files({digits("samples.npz")}, [](const std::string&) {});
  const LowerOptions options = {.quantized_inputs = true, .quantize = QuantizeScheme::kInt8, .calibration = calls};
  EXPECT_TRUE(or_throw(verify(digits("digits.pt2"), calls, options)).passed);
}

}  // namespace
}  // namespace xg::tools
