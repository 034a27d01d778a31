// Compensated rounding, --quantize auto, and decoders that write their own text.

#include "lowering/calibration/own_text.h"
#include "test/lowering/calibration/fixture.h"

namespace xg::tools {
namespace {

using namespace graph;
using enum QuantizeScheme;
using ::testing::HasSubstr;

class Promises : public ModelTest {
 protected:
  struct Outcome {
    std::string text;
    Distance reported;
    Distance unseen;
    OpenedGraph file;
  };

  // Leaves the graph as it was.
  Outcome lowered(const LowerOptions& options, const CallSource& unseen = {}) {
    const Roots float_model(graph());
    const auto report =
        catching([&] { return quantize_and_measure(graph(), {}, Agreement::among({&graph()}, options), options); });
    Outcome outcome = {report.ok() ? report->text : report.status().message()};
    if (report.ok()) {
      outcome.reported = report->distance.value();
      GraphRunner exact(graph(), float_outputs(float_model.outputs), float_model);
      GraphRunner rough(graph(), float_outputs(graph().outputs));
      DistanceMeter meter(float_outputs(graph().outputs), false);
      rough.run_all(unseen, {}, "", {}, [&](size_t index) {
        exact.run(unseen.read(index, {}));
        meter.add(0, exact.result(0), rough.result(0));
      });
      outcome.unseen = meter.result();
      passes::Tally tally;
      finish_model(graph(), options, tally);
      outcome.file = write_and_open(graph());
    }
    float_model.restore(graph());
    return outcome;
  }

  // Three layers of one size, of which only the second matters much.
  void build_branches() {
    const Value x = random({24, 64});
    const auto branch = [&](const char* name, double share) {
      return binary(Fn::kMultiply, unary(Fn::kSin, dense(name, x, 96)), share);
    };
    output("y", add(add(branch("first", 0.02), branch("second", 1)), branch("third", 0.02)));
  }

  void build_decoder() {
    const Size tokens = dim("tokens", 1, 5);
    const Value ids = input("ids", DType::kI64, {1, tokens});
    const Value positions = input("positions", DType::kI64, {tokens});
    const Value x = embedding("tokens", weights({40, 32}), ids);
    const Value cache = state("cache", {1, 1, 12, 32});
    const Value filled = make(Scatter{2}, {cache, along_axis(positions, 2, 4), unsqueeze(dense("key", x, 32), 0)});
    graph().updates.push_back({cache, filled});
    const Value mask = with_rank(binary(Fn::kLessEqual, iota(12, 1, 2), along_axis(positions, 0, 2)), 4);
    const Value mixed = add(x, squeeze(make(Attention{1}, {unsqueeze(x, 0), filled, filled, mask}), {0}));
    output("logits", dense("head", slice(dense("mix", mixed, 32), 1, tokens - 1, 1), 40));
  }
};

TEST_F(Promises, CompensationGainsOnUnseenInputsWhoseColumnsGoTogether) {
  const Value x = matmul(random({64, 12}), weights({12, 160}));
  in_module("layer");
  output("y", linear(unary(Fn::kTanh, binary(Fn::kMultiply, x, 0.3)), weights({50, 160})));
  const CallSource calls = draw_calls(12);
  const CallSource unseen = draw_calls(2);
  const Outcome rounded = lowered({.quantize = k8da4w, .round_only = true, .calibration = calls}, unseen);
  const Outcome compensated = lowered({.quantize = k8da4w, .calibration = calls}, unseen);
  EXPECT_GT(compensated.unseen.sqnr_db, rounded.unseen.sqnr_db + 7);
  EXPECT_EQ(compensated.file.file_bytes, rounded.file.file_bytes);
  EXPECT_TRUE(std::ranges::equal(lowered({.quantize = k8da4w, .calibration = calls}).file.model->data(),
                                 compensated.file.model->data()));
  EXPECT_THAT(lowered({.quantize = k8da4w}).text,
              ::testing::AllOf(HasSubstr("only rounded"), HasSubstr("made-up inputs")));
}

TEST_F(Promises, BytesGoWhereTheyGainMost) {
  build_branches();
  const CallSource calls = draw_calls(8);
  const CallSource unseen = draw_calls(2);
  const Outcome smallest = lowered({.quantize = k8da4w, .calibration = calls}, unseen);
  const double most_mb = static_cast<double>(smallest.file.file_bytes + 4500) / 1e6;
  const Outcome by_size = lowered({.quantize = kAuto, .most_mb = most_mb, .calibration = calls}, unseen);
  EXPECT_LE(static_cast<double>(by_size.file.file_bytes), most_mb * 1e6);
  EXPECT_GT(by_size.unseen.sqnr_db, smallest.unseen.sqnr_db + 15);

  const Outcome by_error = lowered({.quantize = kAuto, .least_sqnr = 35, .calibration = calls}, unseen);
  EXPECT_EQ(by_error.file.file_bytes, by_size.file.file_bytes);
  const Outcome close = lowered({.quantize = kAuto, .least_sqnr = 60, .calibration = calls}, unseen);
  EXPECT_GT(close.unseen.sqnr_db, 59);
  EXPECT_THAT(close.text, HasSubstr("float16"));
}

TEST_F(Promises, AnImpossibleOneSaysWhatCanBeHad) {
  build_branches();
  const CallSource calls = draw_calls(4);
  EXPECT_THAT(lowered({.quantize = kAuto, .most_mb = 0.001, .calibration = calls}).text,
              HasSubstr("the smallest file has 0.02 MB"));
  EXPECT_THAT(lowered({.quantize = kAuto, .least_sqnr = 150, .calibration = calls}).text,
              HasSubstr("with 16 bits throughout"));
  EXPECT_THAT(lowered({.quantize = kAuto, .most_mb = 1}).text, HasSubstr("--calibrate"));
  EXPECT_THAT(lowered({.cache_bits = 8}).text, HasSubstr("attention reads state"));
}

TEST_F(Promises, ADecoderIsMeasuredOnTextOfItsOwnAsLongAsItsContext) {
  build_decoder();
  const Outcome plain = lowered({.quantize = k8da4w});
  EXPECT_THAT(plain.text,
              ::testing::AllOf(HasSubstr("36 tokens of its own text"), ::testing::Not(HasSubstr("only rounded"))));
  const double wanted = plain.reported.kl.value() / 8;
  EXPECT_LE(lowered({.quantize = kAuto, .most_kl = wanted}).reported.kl.value(), wanted);
  const Outcome narrow = lowered({.cache_bits = 8});
  EXPECT_THAT(narrow.text, HasSubstr("Stored as int8: 1 cache"));
  EXPECT_THAT(narrow.reported.sqnr_db, ::testing::AllOf(::testing::Gt(40), ::testing::Lt(80)));
  give_all_logits(graph());
  EXPECT_EQ(graph().outputs[0].value->shape[1].text(), "tokens");
}

TEST(Distance, TheKlDivergenceIsOfTheSoftmaxes) {
  testing::GraphTester b;
  DistanceMeter meter({b.random({2, 2})}, true);
  meter.add(0, std::array{0.0F, 0.0F, 5.0F, -INFINITY}, std::array{std::log(3.0F), 0.0F, 1.0F, -INFINITY});
  EXPECT_NEAR(meter.result().kl.value(), (0.5 * std::log(0.5 / 0.75) + 0.5 * std::log(0.5 / 0.25)) / 2, 1e-6);
}

}  // namespace
}  // namespace xg::tools
