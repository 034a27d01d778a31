// However a model spells its cache, a step must neither copy it nor read its unfilled slots.

#include <cfloat>

#include "graph/reference/interpreter.h"
#include "passes/caches/narrow_caches.h"
#include "passes/passes.h"
#include "schema/program/program_generated.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;
using ::testing::HasSubstr;
using ::testing::Not;

class Caches : public GraphTest {
 protected:
  static constexpr int64_t kSlots = 150;

  Value slots(int axis) const { return along_axis(binary(Fn::kAdd, iota(tokens_), 60), axis, 4); }
  Value is_hidden() const { return binary(Fn::kLess, slots(2), iota(kSlots, 3, 4)); }
  Value written(Value cache, int axis = 2) {
    Shape shape = cache->shape;
    shape[axis] = tokens_;
    return make(Scatter{axis}, {cache, slots(axis), random(shape)});
  }
  Value kept(const std::string& name, const Dims& sizes, DType dtype = DType::kF32, int axis = 2) {
    State op = *state(name, sizes)->as<State>();
    op.exported_as = dtype;
    const Value cache = make(op);
    graph().updates.push_back({cache, written(cache, axis)});
    return graph().updates.back().value;
  }
  Value attend(Value keys, Value values) {
    return make(Attention{0.3F}, {random({1, 4, tokens_, 20}), keys, values, unary(Fn::kNot, is_hidden())});
  }
  Value scores_of(Value keys) { return matmul(random({1, 2, tokens_, 20}, -3, 3), transpose(keys, 2, 3)); }
  Value lowest_if_hidden() { return where(is_hidden(), scalar(-FLT_MAX), scalar(0)); }

  // Of the buffers that steps compute, which would include any copy or widening of a cache.
  int64_t largest_temporary() const {
    const fb::Method& method = session().method().table();
    int64_t largest = 0;
    for (const fb::Buffer* buffer : *method.buffers()) {
      const fb::SizeExpression& size = *method.sizes()->Get(buffer->elements());
      if (buffer->kind() == fb::BufferKind::Scratch && size.op() == fb::SizeOp::Constant)
        largest = std::max(largest, size.a());
    }
    return largest;
  }
  void check_attention(Value result, size_t attentions = 1, double step = 0) {
    check({result}, {.step = step});
    EXPECT_EQ(count("Attention"), attentions);
    EXPECT_LE(largest_temporary(), kSlots) << steps();
  }

  const Size tokens_ = dim("tokens", 1, 30);
};

TEST_F(Caches, OnesOf16BitsStaySo) {
  const Value keys = kept("keys", {1, 2, kSlots, 20}, DType::kBF16);
  const Value repeated = reshape(broadcast(unsqueeze(keys, 2), {1, 2, 2, kSlots, 20}), {1, 4, kSlots, 20});
  const Value values = transpose(kept("values", {1, kSlots, 2, 20}, DType::kF16, 1), 1, 2);
  output("y", add(attend(repeated, repeated), attend(keys, values)));
  passes::recognize_attention(graph());
  passes::CacheFormats formats;
  passes::choose_cache_formats(graph(), 0, formats);
  EXPECT_EQ(formats, (passes::CacheFormats{{"keys", DType::kBF16}, {"values", DType::kF16}}));
  passes::narrow_caches(graph(), formats);
  check_attention(std::exchange(graph().outputs, {})[0].value, 2);
}

TEST_F(Caches, AnyCanBeStoredIn16Or8Bits) {
  output("y",
         attend(kept("keys", {1, 2, kSlots, 20}), transpose(kept("values", {1, kSlots, 2, 20}, DType::kF32, 1), 1, 2)));
  std::vector<Tensor> call;
  for (const Port& port : graph().inputs) {
    Dims sizes;
    for (const Size& size : port.value->shape) sizes.push_back(size.example());
    call.push_back(evaluate_constant(weights(sizes)));
  }
  const Tensor wanted = Interpreter(graph()).run(call)[0];
  for (const auto& [bits, tolerance] : {std::pair{16, 1e-3}, {8, 1e-2}}) {
    passes::CacheFormats formats;
    EXPECT_TRUE(passes::choose_cache_formats(graph(), bits, formats));
    passes::narrow_caches(graph(), formats);
    EXPECT_EQ(size_of(graph().updates[0].state->dtype), bits / 8U);
    EXPECT_TRUE(is_close(Interpreter(graph()).run(call)[0], wanted, {.tolerance = tolerance}));
  }
  check_attention(std::exchange(graph().outputs, {})[0].value, 1, 1.0 / 127 / 60);
}

TEST_F(Caches, StackedLayersAreTakenApart) {
  const Value stack = state("stack", {2, 1, 2, kSlots, 20}, 0.5);
  Value version = stack;
  Values layers;
  for (const int64_t layer : {0, 1}) {
    const Value part = written(select(version, 0, layer));
    version = make(Scatter{0}, {version, with_rank(integer(layer), 5), unsqueeze(part, 0)});
    layers.push_back(attend(part, select(version, 0, 0)));
  }
  graph().updates.push_back({stack, version});
  check_attention(add(layers[0], layers[1]), 2);
}

TEST_F(Caches, WrittenOutAttentionIsRecognisedThroughItsRoundings) {
  const auto rounded = [&](Value x) { return cast(cast(x, DType::kF16), DType::kF32); };
  const Value keys = kept("keys", {1, 2, kSlots, 20});
  const Value scores = matmul(select(random({3, 1, 2, tokens_, 20}), 0, 1), transpose(keys, 2, 3));
  const Value masked = rounded(add(rounded(scores), where(is_hidden(), scalar(-65504), scalar(0))));
  check_attention(matmul(rounded(make(Normalize{NormalizeOp::kSoftmax, 3}, {masked})), keys));
}

TEST_F(Caches, OneThatIsPassedBackIsUpdatedInPlace) {
  const Value cache = random({1, 2, kSlots, 20});
  const Value filled = written(cache);
  output(graph().inputs[0].name, filled);
  check({attend(filled, filled)});
  const auto run_with = [&](Bytes given, int64_t tokens) {
    const std::vector<float> ones(tokens * 80, static_cast<float>(tokens));
    or_throw(session().set_input(0, DType::kF32, Dims{1, 2, kSlots, 20}, given));
    or_throw(
        session().set_input(1, DType::kF32, Dims{1, 2, tokens, 20}, std::as_bytes(std::span(ones).first(tokens * 40))));
    or_throw(session().set_input(2, DType::kF32, Dims{1, 4, tokens, 20}, std::as_bytes(std::span(ones))));
    or_throw(session().run());
    return std::span(or_throw(session().output(0)).as<float>(), 2 * kSlots * 20);
  };
  const std::vector<float> zeros(2 * kSlots * 20);
  const std::span<float> first = run_with(std::as_bytes(std::span(zeros)), 3);
  or_throw(session().set_input(0, DType::kF32, Dims{1, 2, kSlots, 20}, std::as_bytes(first)));
  first[0] = 7;  // A copy would miss this.
  or_throw(session().run());
  const std::span<float> second = run_with(std::as_bytes(first), 1);
  EXPECT_EQ((std::array{second[0], second[60 * 20], second[62 * 20]}), (std::array<float, 3>{7, 1, 3}));
  EXPECT_EQ(run_with(std::as_bytes(std::span(zeros)), 1)[62 * 20], 0);
}

TEST_F(Caches, ASoftCapIsPartOfAttention) {
  const Value keys = kept("keys", {1, 2, kSlots, 20});
  const Value capped = binary(Fn::kMultiply, unary(Fn::kTanh, binary(Fn::kDivide, scores_of(keys), 2.5)), 2.5);
  const Value fresh = random({1, 2, 70, 20});
  const Value others = binary(Fn::kMultiply, unary(Fn::kTanh, scores_of(fresh)), 3);
  const auto mixed = [&](Value scores, Value values) {
    return matmul(make(Normalize{NormalizeOp::kSoftmax, 3}, {scores}), values);
  };
  check_attention(add(mixed(add(capped, lowest_if_hidden()), keys), mixed(others, fresh)), 2);
}

TEST_F(Caches, SinksArePartOfAttention) {
  const Value keys = kept("keys", {1, 2, kSlots, 20});
  const Value all =
      concat({add(scores_of(keys), lowest_if_hidden()), broadcast(weights({1, 2, 1, 1}, 2, 6), {1, 2, tokens_, 1})}, 3);
  const Value shares = make(Normalize{NormalizeOp::kSoftmax, 3}, {sub(all, reduce(ReduceOp::kMaximum, all, {3}))});
  check_attention(matmul(slice(shares, 3, 0, kSlots), keys));
}

TEST_F(Caches, ARowThatAnAddedMaskHidesWhollyIsStillAMean) {
  const Value keys = kept("keys", {1, 2, kSlots, 20});
  const Value mask = where(binary(Fn::kEqual, slots(2), 60), scalar(-FLT_MAX), lowest_if_hidden());
  check_attention(make(Attention{1}, {random({1, 2, tokens_, 20}), keys, keys, mask}));
}

TEST_F(GraphTest, SoftCapsAndSinksCanBeDelegated) {
  const Value keys = random({1, 2, 5, 8});
  check({make(Attention{.scale = 2, .soft_cap = 1.5F, .sinks = {1, -1, 0, 2}}, {random({1, 4, 3, 8}), keys, keys})},
        {.fully_delegated = true});
  EXPECT_THAT(steps(), ::testing::AllOf(HasSubstr("XNNTanh"), Not(HasSubstr("Attention"))));
}

}  // namespace
}  // namespace xg::testing
