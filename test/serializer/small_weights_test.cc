#include <fstream>

#include "base/os/temporary_file.h"
#include "graph/compose/products.h"
#include "graph/quantized.h"
#include "graph/reference/interpreter.h"
#include "serializer/serializer.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;

class SmallWeights : public GraphTest {};

TEST_F(SmallWeights, SixteenBitProductsTakeAnyHeightAndDepth) {
  Values products;
  for (const int64_t depth : {67, 16500}) {
    const Value x = random({dim(cat("rows", depth), 1, 13, 3), depth});
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      const Value stored = weights({37, depth}, -1, 1, dtype);
      products.push_back(linear(x, cast(stored, DType::kF32), weights({37})));
    }
  }
  check(products);
}

TEST_F(SmallWeights, AsymmetricGroupsAreASymmetricProductAndASmallOne) {
  constexpr QuantRange kInt4 = {DType::kI8, -8, 7};
  const Value scales = cast(weights({24, 3}, 0.01, 0.1, DType::kBF16), DType::kF32);
  const Value weight =
      make(Dequantize{kInt4}, {weights({24, 96}, -8, 7, DType::kI8), scales, weights({24, 3}, -3, 3, DType::kI8)});
  check({linear(dynamic_round_trip(*this, random({2, dim("tokens"), 96}), 1), weight, weights({24}))},
        {.tolerance = 5e-3});
  EXPECT_THAT(steps(), ::testing::HasSubstr("XNNConvert+XNNFullyConnected"));
  EXPECT_LT(data_bytes(), 24 * 96 + 2000U);
}

TEST_F(SmallWeights, AnIntegerProductOfBytesIsExactAndWidensNoWeight) {
  const Value x = cast(random({2, 1100}, 250, 255, DType::kU8), DType::kI32);
  check({compose::matmul(*this, x, cast(weights({1100, 9}, -128, -120, DType::kI8), DType::kI32))}, {.tolerance = 0});
  EXPECT_THAT(steps(), ::testing::Not(::testing::HasSubstr("Reduce")));
}

TEST_F(SmallWeights, ALargeTableIsReadAsNeededAndNeverWrongly) {
  constexpr int64_t kRows = 6000;
  const Value table = cast(reshape(iota(kRows * 100), {kRows, 100}), DType::kF32);
  output("row", take(constant(evaluate_constant(table)), 0, input("id", DType::kI64, {1})));
  const TemporaryPath path = or_throw(TemporaryPath::create());
  AtomicFile file = or_throw(AtomicFile::create(path.path()));
  serializer::write_xnng(graph(), file);
  or_throw(file.commit());
  const auto session = or_throw(runtime::Session::create(or_throw(runtime::Model::open(path.path()))));
  const auto ends_of_row = [&](int64_t id) {
    or_throw(session->set_input(0, DType::kI64, std::array<int64_t, 1>{1}, std::as_bytes(std::span(&id, 1))));
    if (const Status status = session->run(); !status.ok()) return status.message();
    const float* row = or_throw(session->output(0)).as<float>();
    return cat(static_cast<int>(row[0]), ' ', static_cast<int>(row[99]));
  };
  EXPECT_EQ(ends_of_row(10), "1000 1099");  // It lies on two pages.
  EXPECT_EQ(ends_of_row(kRows - 1), "599900 599999");
  std::ofstream(path.path()) << std::string(kRows * 300, 'x');
  EXPECT_EQ(ends_of_row(10), "1000 1099");
  for (const int64_t id : {2000, 5000}) EXPECT_THAT(ends_of_row(id), ::testing::HasSubstr("has been written to"));
}

}  // namespace
}  // namespace xg::testing
