#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;

class Float64 : public GraphTest {
 protected:
  static constexpr CheckOptions kExact = {.tolerance = 1e-13};

  Value doubles(const Shape& shape) { return random(shape, -1, 1, DType::kF64); }
  Value double_weights(const Dims& sizes) { return weights(sizes, -1, 1, DType::kF64); }
};

TEST_F(Float64, ProductsSpanBlocksAndReadStridedViews) {
  const Value a = doubles({2, 1, dim("rows", 1, 101, 5), 131});
  const Value b = flip(transpose(doubles({1, 2, 113, 131}), 2, 3), 3);
  check({matmul(a, b)}, kExact);
  EXPECT_EQ(steps(), "DoubleProduct");
}

TEST_F(Float64, AProductOfNoTermsIsZero) { check({matmul(doubles({3, 0}), doubles({0, 2}))}, kExact); }

TEST_F(Float64, AConvolutionCopiesNoWindows) {
  const Conv conv = {{.size = {3, 2}, .stride = {2, 1}, .dilation = {1, 3}}, 2};
  check({make(conv, {doubles({2, dim("height", 3, 9), 8, 6}), double_weights({10, 3, 2, 3})})}, kExact);
  EXPECT_EQ(steps(), "DoubleProduct");
}

TEST_F(Float64, TransposedConvolutions) {
  const Value x = doubles({2, dim("height", 2, 6), 3, 4});
  const Window spread = {.size = {2, 3}, .stride = {5, 2}, .dilation = {1, 2}, .before = {1, 2}, .after = {1, 0}};
  check({make(ConvTranspose{spread, 2, {3, 1}}, {x, double_weights({6, 2, 3, 2})}),
         make(ConvTranspose{{.size = {2, 3}}}, {x, double_weights({3, 2, 3, 4})})},
        kExact);
}

TEST_F(Float64, LayersWithPaddingAndBias) {
  const Value x = doubles({2, dim("height", 3, 9), 5, 4});
  const Window window = {.size = {3, 3}, .stride = {2, 1}, .before = {1, 0}, .after = {0, 2}};
  check({make(Conv{window, 4}, {x, double_weights({4, 3, 3, 1}), double_weights({4})}),
         make(ConvTranspose{window}, {x, double_weights({3, 3, 3, 4}), double_weights({3})}),
         make(AvgPool{window}, {x}), add(linear(x, double_weights({7, 4})), double_weights({7}))},
        kExact);
}

}  // namespace
}  // namespace xg::testing
