#include <xnnpack.h>

#include <cmath>

#include "runtime/fast_paths/simd/product_loops.h"
#include "runtime/fast_paths/table.h"
#include "schema/xnn/xnn_graph_generated.h"
#include "test/runtime/fast_paths/layer_case.h"

namespace xg::runtime::testing {
namespace {

using Kind = Layer::Kind;
using Maker = std::string_view;

constexpr Maker kFloatProduct = "float32 product";
constexpr Maker kInt8Product = "int8 product";
constexpr Maker kInt8DotProduct = "int8 dot product";
constexpr Maker kInt4Product = "int8 x int4 product";
constexpr Maker kWinograd = "float32 Winograd";  // Which takes int8 layers too.

std::unique_ptr<FastPath> make_path(Maker name, const LayerCase& layers) {
  const auto table = fast_path_table();
  const auto row =
      std::find_if(table.begin(), table.end(), [&](const FastPathRow& found) { return found.name == name; });
  return row->make(find_layers(layers.graph(), layers.graph().nodes));
}

template <typename T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[random_int(0, std::ssize(choices) - 1)];
}

Window random_window() {
  return {random_int(1, 4), random_int(1, 2), one_of({1, 1, 2}), random_int(0, 2), random_int(0, 2)};
}

// Integers must agree exactly, except that XNNPACK's Arm kernels requantize in fixed point.
#if defined(__x86_64__)
constexpr double kIntegerSteps = 0;
#else
constexpr double kIntegerSteps = 1;
#endif

void compare_with_xnnpack(LayerSpec spec, Maker make) {
  spec.bias = random_int(0, 3) != 0;
  if (random_int(0, 2) == 0) {
    spec.min = -0.4F;
    spec.max = 0.9F;
  }
  LayerCase layers(spec);
  const std::vector<Tensor> expected = layers.make_outputs();
  ASSERT_EQ(xnn_invoke_runtime(layers.make_xnnpack(expected).get()), xnn_status_success);
  const std::unique_ptr<FastPath> path = make_path(make, layers);
  const std::vector<Tensor> outputs = layers.make_outputs();
  ASSERT_TRUE(succeeds(run_step(*path->make_step(layers.pack(*path)), {layers.input()}, outputs, one_of({1, 1, 3}))));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool floats = outputs[i].view().dtype == DType::kF32;
    ASSERT_TRUE(matches(outputs[i], expected[i].values(), 0, floats ? 2e-5 : kIntegerSteps))
        << cat("input ", spec.input, ", spread ", spec.spread);
  }
}

// From inputs so small that the longest chains serve, to those that need int16.
LayerSpec with_random_inputs(LayerSpec spec) {
  spec.zero_point = one_of({-128, -128, -120, 3, 127});
  spec.spread = one_of({4, 12, 20, 30, 45, 100});
  spec.extreme = spec.arithmetic != Arithmetic::kFloat && random_int(0, 5) == 0;
  return spec;
}

LayerSpec random_linear(Arithmetic arithmetic, int64_t depth) {
  LayerSpec spec{
      arithmetic, Kind::kFullyConnected, {one_of({1, 2, 3, 4, 11, 29, 101}), depth}, {one_of({1, 7, 24, 33, 130})}};
  if (arithmetic >= Arithmetic::kDynamicInt8 && random_int(0, 1) == 0)
    spec.out_channels.insert(spec.out_channels.end(), {48, 5});
  return with_random_inputs(spec);
}

LayerSpec random_convolution(Arithmetic arithmetic, Kind kind) {
  const int64_t channels = one_of({1, 3, 16, 21, 70});
  return with_random_inputs({arithmetic,
                             kind,
                             {random_int(1, 2), random_int(7, 12), random_int(7, 12), channels},
                             {kind == Kind::kDepthwise ? channels : one_of({5, 16, 41, 100})},
                             random_window(),
                             random_window()});
}

Arithmetic random_static() { return one_of({Arithmetic::kStatic, Arithmetic::kStaticPerTensor}); }

XG_ON_EVERY_TARGET(FastPaths);

TEST_P(FastPaths, FloatProducts) {
  for (int round = 0; round < 25 && !HasFailure(); ++round) {
    compare_with_xnnpack(random_linear(Arithmetic::kFloat, one_of({1, 6, 64, 203})), kFloatProduct);
    compare_with_xnnpack(random_convolution(Arithmetic::kFloat, Kind::kConvolution), kFloatProduct);
  }
}

TEST_P(FastPaths, SixteenBitPanelsGiveTheBitsOfFloat32) {
  const ProductLoops& loops = product_loops();
  const int64_t width = loops.panel_width;
  for (const auto& [dtype, halves] : {std::pair{DType::kF16, loops.float16}, {DType::kBF16, loops.bfloat16}}) {
    const Tensor panel = Tensor::random(dtype, {37, width}, -2, 2);
    for (const double special : {kInf, -kInf, kNan, 6e-8, 65504.0})
      panel.set(random_int(0, panel.count() - 1), special);
    const Tensor wide(DType::kF32, {37, width});
    halves.widen(panel.view().data, 37, wide.view().as<float>());
    ASSERT_TRUE(matches(wide, panel.values()));
    for (int64_t rows = 1; rows <= kFewHalfRows; ++rows) {
      const Tensor x = Tensor::random(DType::kF32, {rows, 37}, -1, 1);
      const Tensor got(DType::kF32, {rows, width});
      const Tensor wanted(DType::kF32, {rows, width});
      halves.multiply({x.view().data, 37, panel.view().data, 37}, nullptr,
                      {got.view().as<float>(), width, rows, width});
      loops.multiply_floats({x.view().data, 37, wide.view().data, 37}, nullptr,
                            {wanted.view().as<float>(), width, rows, width});
      EXPECT_TRUE(matches(got, wanted.values()));
    }
  }
}

void compare_int8_products(Maker make) {
  for (int round = 0; round < 60 && !::testing::Test::HasFailure(); ++round) {
    compare_with_xnnpack(random_linear(random_static(), one_of({1, 27, 64, 130, 515})), make);
    compare_with_xnnpack(random_linear(Arithmetic::kDynamicInt8, one_of({1, 27, 64, 130, 515})), make);
    compare_with_xnnpack(random_convolution(random_static(), Kind::kConvolution), make);
    compare_with_xnnpack(random_convolution(Arithmetic::kDynamicInt8, Kind::kConvolution), make);
  }
}

TEST_P(FastPaths, Int8Products) { compare_int8_products(kInt8Product); }
TEST_P(FastPaths, Int8DotProducts) { compare_int8_products(kInt8DotProduct); }

TEST_P(FastPaths, Int4Products) {
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    compare_with_xnnpack(random_linear(Arithmetic::kDynamicInt4, one_of({2, 27, 64, 130})), kInt4Product);
    const int64_t group = one_of({32, 32, 96});
    LayerSpec grouped = random_linear(Arithmetic::kDynamicGrouped, group * random_int(1, 5));
    grouped.group = group;
    compare_with_xnnpack(grouped, kInt4Product);
  }
}

TEST_P(FastPaths, Winograd) {
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    const int64_t channels = one_of({1, 6, 37, 128, 263});
    const int64_t side = channels > 100 ? 7 : 35;
    const auto window = [] { return Window{3, 1, 1, random_int(0, 2), random_int(0, 1)}; };
    compare_with_xnnpack(with_random_inputs({round % 2 == 0 ? Arithmetic::kFloat : random_static(),
                                             Kind::kConvolution,
                                             {random_int(1, 2), random_int(3, side), random_int(3, side), channels},
                                             {one_of({3, 16, 35})},
                                             window(),
                                             window()}),
                         kWinograd);
  }
}

TEST_P(FastPaths, Int8Depthwise) {
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    LayerSpec spec = random_convolution(random_static(), Kind::kDepthwise);
    if (round % 2 == 0) spec.vertical.size = spec.horizontal.size = 3;
    compare_with_xnnpack(spec, "int8 depthwise");
  }
}

TEST_P(FastPaths, FloatDepthwise) {
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    LayerSpec spec = random_convolution(Arithmetic::kFloat, Kind::kDepthwise);
    if (round % 3 == 0) {  // Several patches each way.
      spec.input[1] = random_int(20, 40);
      spec.input[2] = random_int(31, 70);
      spec.vertical.size = spec.horizontal.size = one_of({5, 7});
    }
    compare_with_xnnpack(spec, "float32 depthwise");
  }
}

TEST_P(FastPaths, SlidingDepthwise) {
  for (int round = 0; round < 80 && !HasFailure(); ++round) {
    LayerSpec spec = random_convolution(round % 2 == 0 ? Arithmetic::kFloat : random_static(), Kind::kDepthwise);
    spec.vertical.size = spec.horizontal.size = 3;
    spec.horizontal.dilation = 1;
    // Down to lines so short that a window is mostly padding.
    spec.input[2] = random_int(std::max<int64_t>(3 - spec.horizontal.before - spec.horizontal.after, 1), 9);
    compare_with_xnnpack(spec, "sliding depthwise");
  }
}

TEST_P(FastPaths, DynamicRowsOfZerosGiveTheBiasAndNanStaysNan) {
  for (const auto& [arithmetic, make] : {std::pair<Arithmetic, Maker>{Arithmetic::kDynamicInt8, kInt8Product},
                                         {Arithmetic::kDynamicInt8, kInt8DotProduct},
                                         {Arithmetic::kDynamicGrouped, kInt4Product}}) {
    LayerCase layers({.arithmetic = arithmetic,
                      .kind = Kind::kFullyConnected,
                      .input = {5, 64},
                      .out_channels = {1},
                      .bias = false});
    for (int64_t i = 0; i < 64; ++i) layers.input().set(i, 0);
    layers.input().set(70, std::nan(""));
    const std::unique_ptr<FastPath> path = make_path(make, layers);
    const std::vector<Tensor> outputs = layers.make_outputs();
    ASSERT_TRUE(succeeds(run_step(*path->make_step(layers.pack(*path)), {layers.input()}, outputs, 1)));
    EXPECT_EQ(outputs[0][0], 0);
    EXPECT_TRUE(std::isnan(outputs[0][1]));
    EXPECT_TRUE(std::isfinite(outputs[0][2]));
  }
}

TEST_P(FastPaths, RefuseOperandsThatDoNotSuitTheLayer) {
  LayerCase layers({Arithmetic::kFloat, Kind::kConvolution, {1, 5, 5, 4}, {8}, {3}, {3}});
  const std::unique_ptr<FastPath> path = make_path(kFloatProduct, layers);
  const std::unique_ptr<Step> step = path->make_step(layers.pack(*path));
  const Tensor output(DType::kF32, {1, 3, 3, 8});
  EXPECT_TRUE(succeeds(run_step(*step, {layers.input()}, {output}, 1)));
  for (const Tensor& input :
       {Tensor(DType::kF32, {1, 5, 4, 4}), Tensor(DType::kF32, {1, 5, 5, 3}), Tensor(DType::kI8, {1, 5, 5, 4}),
        Tensor(DType::kF32, {5, 5, 4}), Tensor(DType::kF32, {1, 5, 5, 4}, Layout::kReversed)}) {
    EXPECT_EQ(run_step(*step, {input}, {output}, 1).code(), Code::kInvalidModel);
  }
  EXPECT_EQ(run_step(*step, {layers.input()}, {}, 1).code(), Code::kInvalidModel);
}

TEST_P(FastPaths, LeaveOtherGraphsToXnnpack) {
  const LayerCase layers({Arithmetic::kDynamicGrouped, Kind::kFullyConnected, {1, 64}, {8, 8}});
  EXPECT_EQ(find_layers(layers.graph(), layers.graph().nodes).size(), 2U);
  const std::vector<void (*)(xnn::CheckedGraph&)> changes{
      [](xnn::CheckedGraph& graph) { graph.nodes[1].flags = xnn::kTransposeWeights; },
      [](xnn::CheckedGraph& graph) { graph.nodes[2].kind = xnn::XNodeUnion::XNNAdd; },
      [](xnn::CheckedGraph& graph) { graph.nodes[2].inputs[0] = 0; },
      [](xnn::CheckedGraph& graph) { graph.values[graph.nodes[1].output].datatype = xnn::XNNDatatype::fp16; },
      [](xnn::CheckedGraph& graph) { graph.values[graph.nodes[1].inputs[2]].constant = xnn::kNoId; },
      [](xnn::CheckedGraph& graph) { graph.nodes.resize(1); }};
  for (const auto change : changes) {
    xnn::CheckedGraph graph = layers.graph();
    change(graph);
    EXPECT_TRUE(find_layers(graph, graph.nodes).empty());
  }
}

TEST(FastPathTable, OnArmTakesOnlyWhatXnnpackWouldGetWrong) {
  const auto chosen = [](Kind kind, const std::vector<size_t>& lowest, Cpu cpu) {
    std::vector<std::byte> weights(36);
    for (const size_t at : lowest) weights[at] = std::byte{0x80};
    const xnn::Shape shape = kind == Kind::kDepthwise ? xnn::Shape{4, {1, 3, 3, 4}} : xnn::Shape{2, {4, 9}};
    const Layer layer{
        .kind = kind, .arithmetic = Layer::Arithmetic::kStaticInt8, .filter = {.shape = shape}, .weights = weights};
    const FastPathRow* row = choose_fast_path({&layer, 1}, cpu, true);
    return row != nullptr ? row->name : "";
  };
  EXPECT_EQ(chosen(Kind::kFullyConnected, {8, 9}, Cpu::kArm), "");
  EXPECT_EQ(chosen(Kind::kFullyConnected, {9, 17}, Cpu::kArm), kInt8Product);
  EXPECT_EQ(chosen(Kind::kFullyConnected, {9, 17}, Cpu::kArmDot), "");
  EXPECT_EQ(chosen(Kind::kDepthwise, {9, 10}, Cpu::kArmDot), "");
  EXPECT_EQ(chosen(Kind::kDepthwise, {9, 17}, Cpu::kArmDot), "int8 depthwise");
}

TEST(FastPathTable, JudgesWinogradByTheImageOnlyIfThatIsFixed) {
  const LayerCase small({Arithmetic::kFloat, Kind::kConvolution, {1, 6, 6, 32}, {32}, {.size = 3}, {.size = 3}});
  std::vector<Layer> layers = find_layers(small.graph(), small.graph().nodes);
  EXPECT_EQ(choose_fast_path(layers, Cpu::kAvx2)->name, kFloatProduct);
  layers[0].has_fixed_image = false;
  EXPECT_EQ(choose_fast_path(layers, Cpu::kAvx2)->name, kWinograd);
}

TEST(FastPathTable, ChoosesByLayerAndCpu) {
  struct Choice {
    LayerSpec spec;
    // In the order of Cpu: other, before AVX2, AVX2, AVX2 with VNNI, early AVX-512, AVX-512 with VNNI.
    std::array<std::string_view, 6> names;
  };
  const auto linear = [](Arithmetic arithmetic, int64_t depth, int64_t channels, int64_t group = 32) {
    return LayerSpec{.arithmetic = arithmetic,
                     .kind = Kind::kFullyConnected,
                     .input = {1, depth},
                     .out_channels = {channels},
                     .group = group};
  };
  const auto windowed = [](Arithmetic arithmetic, Kind kind, int64_t side, int64_t taps) {
    return LayerSpec{arithmetic, kind, {1, side + taps - 1, side + taps - 1, 32}, {32}, {taps}, {taps}};
  };
  constexpr Maker kNone, kSliding = "sliding depthwise", kDepthwise = "int8 depthwise", kPatches = "float32 depthwise";
  const Choice choices[] = {
      {linear(Arithmetic::kFloat, 64, 8), {kNone, kNone, kFloatProduct, kFloatProduct, kNone, kFloatProduct}},
      {linear(Arithmetic::kFloat, 64, 7), {}},
      {linear(Arithmetic::kFloat, 20000, 1),
       {kFloatProduct, kFloatProduct, kFloatProduct, kFloatProduct, kFloatProduct, kFloatProduct}},
      {windowed(Arithmetic::kFloat, Kind::kConvolution, 9, 3), {kNone, kNone, kWinograd, kWinograd, kNone, kWinograd}},
      {windowed(Arithmetic::kFloat, Kind::kConvolution, 7, 3),
       {kNone, kNone, kWinograd, kWinograd, kNone, kFloatProduct}},
      {windowed(Arithmetic::kFloat, Kind::kDepthwise, 7, 3), {kNone, kNone, kSliding, kSliding, kNone, kSliding}},
      {windowed(Arithmetic::kFloat, Kind::kDepthwise, 7, 5), {kNone, kNone, kPatches, kPatches, kNone, kPatches}},
      {windowed(Arithmetic::kStatic, Kind::kConvolution, 7, 3),
       {kNone, kNone, "int8 Winograd", kInt8DotProduct, kNone, kInt8DotProduct}},
      {windowed(Arithmetic::kStatic, Kind::kConvolution, 7, 1),
       {kNone, kNone, kInt8Product, kInt8DotProduct, kNone, kInt8DotProduct}},
      {windowed(Arithmetic::kStatic, Kind::kDepthwise, 7, 3), {kNone, kNone, kDepthwise, kSliding, kNone, kSliding}},
      {windowed(Arithmetic::kStatic, Kind::kDepthwise, 7, 5),
       {kNone, kNone, kDepthwise, kDepthwise, kNone, kDepthwise}},
      {linear(Arithmetic::kDynamicInt8, 64, 8), {kNone, kNone, kInt8Product, kInt8DotProduct, kNone, kInt8DotProduct}},
      {linear(Arithmetic::kDynamicInt4, 64, 8), {kNone, kNone, kInt4Product}},
      {linear(Arithmetic::kDynamicGrouped, 64, 8),
       {kNone, kInt4Product, kInt4Product, kInt4Product, kInt4Product, kInt4Product}},
      {linear(Arithmetic::kDynamicGrouped, 64, 8, 64),
       {kNone, kInt4Product, kInt4Product, kInt4Product, kInt4Product, kInt4Product}},
  };
  for (const Choice& choice : choices) {
    const LayerCase layers(choice.spec);
    for (size_t cpu = 0; cpu < choice.names.size(); ++cpu) {
      const FastPathRow* row =
          choose_fast_path(find_layers(layers.graph(), layers.graph().nodes), static_cast<Cpu>(cpu));
      EXPECT_EQ(row != nullptr ? row->name : kNone, choice.names[cpu])
          << "choice " << &choice - choices << ", CPU " << cpu;
    }
  }
}

}  // namespace
}  // namespace xg::runtime::testing
