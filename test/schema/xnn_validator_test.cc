#include <cmath>
#include <functional>

#include "schema/xnn/shapes.h"
#include "schema/xnn/validator.h"
#include "test/schema/status_matchers.h"
#include "test/schema/xnn_builder.h"

namespace xg::test {
namespace {

using enum xnn::XNodeUnion;
using Floats = std::vector<float>;
using Bytes8 = std::vector<int8_t>;

Status check(const XnnBuilder& builder) {
  const std::vector<std::byte> bytes = builder.payload();
  XG_ASSIGN(const xnn::Payload payload, xnn::parse_payload(bytes));
  XG_ASSIGN(const xnn::CheckedGraph graph, xnn::validate(payload));
  std::vector<xnn::Shape> shapes = xnn::declared_shapes(graph);
  return xnn::infer_shapes(graph, shapes);
}

struct Fault {
  const char* words;
  // Given an fp32 input [1, 4, 4, 2], returns the output.
  uint32_t (*build)(XnnBuilder& b, uint32_t x);
};

void expect_refusals(Code code, std::initializer_list<Fault> faults) {
  for (const Fault& fault : faults) {
    XnnBuilder b;
    b.output(fault.build(b, b.input({1, 4, 4, 2})));
    EXPECT_TRUE(fails(check(b), code, fault.words)) << fault.words;
  }
}

uint32_t int8(XnnBuilder& b, float scale, int32_t zero_point = 0) {
  return b.per_tensor(b.value({}, Datatype::qint8), scale, zero_point);
}

uint32_t scaled_linear(XnnBuilder& b, uint32_t x, const Floats& scales) {
  return b.linear(x, b.per_channel(b.constant({3, 2}, Bytes8(6), Datatype::qcint8), scales));
}

uint32_t grouped_linear(XnnBuilder& b, uint32_t x, uint16_t scale, int32_t group) {
  const uint32_t filter = b.constant({100, 32}, Bytes8(1600), Datatype::qbint4);
  std::vector<uint16_t> scales(100, 0x3F80);
  scales[7] = scale;
  return b.linear(b.dynamic_int8(b.reshape(x, {1, 32})), b.per_group(filter, scales, group));
}

TEST(XnnValidator, AcceptsTheSoundFormsOfTheFaultsBelow) {
  XnnBuilder b;
  const uint32_t x = b.input({1, 4, 4, 2});
  b.output(scaled_linear(b, x, {1, 2, 3}));
  b.output(grouped_linear(b, x, 0x3F80, 32));
  b.output(b.node(XNNConv2d, XnnBuilder::convolution(x, b.constant({5, 3, 3, 2}, Floats(90)), 2, 5)));
  EXPECT_TRUE(succeeds(check(b)));
}

TEST(XnnValidator, RefusesDamagedGraphs) {
  expect_refusals(
      Code::kInvalidModel,
      {
          {"no value has the id 99", [](XnnBuilder& b, uint32_t) { return b.unary(XNNAbs, 99); }},
          {"read before it is computed", [](XnnBuilder& b, uint32_t) { return b.unary(XNNAbs, b.value()); }},
          {"already computed", [](XnnBuilder& b, uint32_t x) { return b.unary(XNNAbs, x, b.unary(XNNAbs, x)); }},
          {"nothing computes",
           [](XnnBuilder& b, uint32_t x) {
             b.unary(XNNAbs, x);
             return b.value();
           }},
          {"two values have the id",
           [](XnnBuilder& b, uint32_t x) {
             b.tensor(b.value()).id_out = x;
             return b.unary(XNNAbs, x);
           }},
          {"needs 24 bytes", [](XnnBuilder& b, uint32_t x) { return b.linear(x, b.constant({3, 2}, Floats(5))); }},
          {"too large", [](XnnBuilder& b, uint32_t x) { return b.linear(x, b.constant({~0U, ~0U, ~0U}, Floats(5))); }},
          {"key \"w\" is missing", [](XnnBuilder& b, uint32_t x) { return b.linear(x, b.named({3, 2}, "w")); }},
          {"bias has shape",
           [](XnnBuilder& b, uint32_t x) {
             return b.linear(x, b.constant({3, 2}, Floats(6)), b.constant({2}, Floats(2)));
           }},
          {"needs 3 scales", [](XnnBuilder& b, uint32_t x) { return scaled_linear(b, x, {1, 1}); }},
          {"not a positive normal", [](XnnBuilder& b, uint32_t x) { return scaled_linear(b, x, {1, 0, 1}); }},
          {"not a positive normal", [](XnnBuilder& b, uint32_t x) { return scaled_linear(b, x, {1, 1e-40F, 1}); }},
          {"not a positive normal", [](XnnBuilder& b, uint32_t x) { return scaled_linear(b, x, {1, INFINITY, 1}); }},
          {"not a positive normal", [](XnnBuilder& b, uint32_t x) { return grouped_linear(b, x, 0xBF80, 32); }},
          {"not a positive normal", [](XnnBuilder& b, uint32_t x) { return b.unary(XNNConvert, x, int8(b, NAN)); }},
          {"zero point 200", [](XnnBuilder& b, uint32_t x) { return b.unary(XNNConvert, x, int8(b, 1, 200)); }},
          {"do not suit qint8",
           [](XnnBuilder& b, uint32_t x) { return b.unary(XNNConvert, x, b.value({}, Datatype::qint8)); }},
          {"cannot be an argument", [](XnnBuilder& b, uint32_t x) { return b.dynamic_int8(x); }},
          {"filter has shape",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNConv2d, XnnBuilder::convolution(x, b.constant({5, 2, 3, 3}, Floats(90)), 2, 5));
           }},
          {"no permutation",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNStaticTranspose, xnn::TransposeNodeT{{}, 4, {0, 1, 1, 3}, x});
           }},
          {"more than one size open", [](XnnBuilder& b, uint32_t x) { return b.reshape(x, {0, 0}); }},
          {"hold no number",
           [](XnnBuilder& b, uint32_t x) {
             const uint32_t y = b.unary(XNNClamp, x);
             b.bound_last_node(1, 0);
             return y;
           }},
      });
}

TEST(XnnValidator, RefusesWhatXnnpackWouldGetWrong) {
  expect_refusals(
      Code::kUnsupported,
      {
          {"multiple of 32", [](XnnBuilder& b, uint32_t x) { return grouped_linear(b, x, 0x3F80, 0); }},
          {"from fp32 to fp16",
           [](XnnBuilder& b, uint32_t x) { return b.unary(XNNAbs, x, b.value({}, Datatype::fp16)); }},
          {"from qdint8 to fp32", [](XnnBuilder& b, uint32_t x) { return b.unary(XNNAbs, b.dynamic_int8(x)); }},
          {"ratio of its input and output scales",
           [](XnnBuilder& b, uint32_t x) {
             return b.unary(XNNConvert, b.unary(XNNConvert, x, int8(b, 200)), int8(b, 1));
           }},
          {"same scale",
           [](XnnBuilder& b, uint32_t x) { return b.unary(XNNCopy, b.unary(XNNConvert, x, int8(b, 2)), int8(b, 1)); }},
          {"size 0 at an offset",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNStaticSlice, xnn::SliceNodeT{{}, 4, {0, 1, 0, 0}, {0, 0, 0, 0}, x});
           }},
          {"unknown flags",
           [](XnnBuilder& b, uint32_t x) { return b.linear(x, b.constant({3, 2}, Floats(6)), xnn::kNoId, 4); }},
          {"dilated on one axis",
           [](XnnBuilder& b, uint32_t x) {
             auto pool = XnnBuilder::pool(x, 2, 1);
             pool.dilation_height = 2;
             return b.node(XNNMaxPooling2d, pool);
           }},
      });
}

TEST(XnnShapes, RefusesShapesThatWouldOverrun) {
  expect_refusals(
      Code::kInvalidArgument,
      {
          {"inner sizes differ", [](XnnBuilder& b, uint32_t x) { return b.linear(x, b.constant({2, 3}, Floats(6))); }},
          {"do not broadcast",
           [](XnnBuilder& b, uint32_t x) { return b.binary(XNNAdd, x, b.constant({3}, Floats(3))); }},
          {"channels differ",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNConv2d, XnnBuilder::convolution(x, b.constant({2, 3, 3, 5}, Floats(90)), 5, 2));
           }},
          {"smaller than the window",
           [](XnnBuilder& b, uint32_t x) { return b.node(XNNMaxPooling2d, XnnBuilder::pool(x, 5)); }},
          {"only padding",
           [](XnnBuilder& b, uint32_t x) { return b.node(XNNMaxPooling2d, XnnBuilder::pool(x, 2, 2)); }},
          {"another number of elements", [](XnnBuilder& b, uint32_t x) { return b.reshape(x, {5, 0}); }},
          {"past the end",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNStaticSlice, xnn::SliceNodeT{{}, 4, {0, 3, 0, 0}, {1, 2, 4, 2}, x});
           }},
          {"rank is wrong",
           [](XnnBuilder& b, uint32_t x) { return b.node(XNNStaticTranspose, xnn::TransposeNodeT{{}, 2, {1, 0}, x}); }},
          {"not joined",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNConcatenate2, xnn::CatNodeT{{}, 0, x, b.reshape(x, {1, 4, 2, 4})});
           }},
          {"too large",
           [](XnnBuilder& b, uint32_t x) {
             return b.node(XNNStaticConstantPad, xnn::PadNodeT{{}, Dims(4, ~0U), Dims(4, ~0U), 0, x});
           }},
      });
}

TEST(XnnValidator, DropsDeadChains) {
  XnnBuilder b;
  const uint32_t x = b.input({2});
  b.unary(XNNAbs, b.unary(XNNAbs, b.unary(XNNAbs, x)));
  b.output(b.unary(XNNNegate, x));
  const std::vector<std::byte> bytes = b.payload();
  const xnn::CheckedGraph graph = must(xnn::validate(must(xnn::parse_payload(bytes))));
  EXPECT_EQ(graph.dead_nodes, 3U);
  ASSERT_EQ(graph.nodes.size(), 1U);
  EXPECT_EQ(describe(graph.nodes[0]), "node 3 (XNNNegate)");
}

TEST(XnnPayload, HasExecuTorchsFraming) {
  const std::vector<std::byte> flatbuffer(20, std::byte{7});
  const std::vector<std::byte> payload = xnn::write_payload(flatbuffer, std::span(flatbuffer).first(3));
  const uint8_t header[32] = {0, 0, 0, 0, 'X', 'H', '0', '0', 30, 0, 32, 0, 0, 0, 20, 0, 0, 0, 64, 0, 0, 0, 3};
  ASSERT_EQ(payload.size(), 67U);
  EXPECT_EQ(std::memcmp(payload.data(), header, sizeof header), 0);
}

TEST(XnnPayload, RefusesEveryTruncation) {
  XnnBuilder b;
  b.output(b.linear(b.input({2}), b.constant({2, 2}, Floats(4))));
  const std::vector<std::byte> bytes = b.payload();
  ASSERT_TRUE(xnn::parse_payload(bytes).ok());
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(xnn::parse_payload(std::span(bytes).first(size)).ok()) << size;
}

}  // namespace
}  // namespace xg::test
