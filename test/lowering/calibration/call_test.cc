#include "lowering/calibration/call.h"

#include <gmock/gmock.h>

#include "test/support/files.h"
#include "tools/bench/decoder_calls.h"

namespace xg::tools {
namespace {

using runtime::AxisInfo;
using runtime::PortInfo;
using testing::ElementsAre;
using testing::HasSubstr;

const AxisInfo kOne = {1, 1, 1, "1"};
const AxisInfo kLength = {1, 4, 2, "length"};

Array one_value(const std::string& name, DType dtype, double value) {
  Array array = make_array(dtype, {1});
  array.name = name;
  if (is_float(dtype)) {
    set_float(array, 0, value);
  } else {
    set_integer(array, 0, static_cast<int64_t>(value));
  }
  return array;
}

class BindCall : public testing::Test {
 protected:
  Inputs bind(Inputs arrays) {
    return bind_call(ports_, std::move(arrays), [&](const std::string& note) { notes_.push_back(note); });
  }
  std::string refusal(const Inputs& arrays) {
    return error_of([&] { bind(arrays); });
  }

  const std::vector<PortInfo> ports_ = {{"x", DType::kF32, {kOne}}, {"ids", DType::kI32, {kOne}}};
  const Array x_ = one_value("x", DType::kF32, 1.5);
  const Array ids_ = one_value("ids", DType::kI32, 7);
  std::vector<std::string> notes_;
};

TEST_F(BindCall, MixesNamesAndPositions) {
  const Inputs inputs = bind({ids_, one_value("arr_0", DType::kF32, 1.5)});
  EXPECT_THAT(numbers(inputs.at(0)), ElementsAre(1.5));
  EXPECT_THAT(numbers(inputs.at(1)), ElementsAre(7));
  EXPECT_THAT(notes_, ElementsAre());
}

TEST_F(BindCall, ConvertsWidthsWithANote) {
  const Inputs inputs = bind({one_value("x", DType::kF64, 0.25), one_value("ids", DType::kI64, -9)});
  EXPECT_EQ(inputs.at(0).dtype, DType::kF32);
  EXPECT_THAT(numbers(inputs.at(0)), ElementsAre(0.25));
  EXPECT_THAT(numbers(inputs.at(1)), ElementsAre(-9));
  EXPECT_THAT(notes_, ElementsAre(HasSubstr("float64 to float32"), HasSubstr("int64 to int32")));
}

TEST_F(BindCall, RefusesToChangeAValue) {
  EXPECT_THAT(refusal({x_, one_value("ids", DType::kI64, 0x1p31)}), HasSubstr("2147483648 does not fit int32"));
  EXPECT_THAT(refusal({one_value("x", DType::kF64, 1e300), ids_}), HasSubstr("does not fit float32"));
  EXPECT_THAT(refusal({x_, one_value("ids", DType::kF32, 1)}), HasSubstr("input 'ids': its dtype is float32"));
}

TEST_F(BindCall, SaysWhatTheModelTakes) {
  EXPECT_EQ(refusal({x_}), "input 'ids' is missing; the model takes 2 inputs (x: float32[1], ids: int32[1])");
  EXPECT_THAT(refusal({x_, ids_, x_}), HasSubstr("too many"));
  EXPECT_THAT(refusal({x_, one_value("arr_0", DType::kF32, 0)}), HasSubstr("'x' is given twice"));
  EXPECT_THAT(refusal({x_, one_value("idz", DType::kI32, 0)}), HasSubstr("no input is called 'idz'"));
}

TEST(DecoderCalls, SplitAPromptLongerThanTheModelTakes) {
  const std::vector<PortInfo> ports = {{"positions", DType::kI64, {kLength}}, {"ids", DType::kI64, {kOne, kLength}}};
  const std::vector<Inputs> calls = decoder_calls(ports, 10, 6, 6);
  ASSERT_EQ(calls.size(), 2U);
  EXPECT_THAT(numbers(calls[0][0]), ElementsAre(10, 11, 12, 13));
  EXPECT_THAT(numbers(calls[1][0]), ElementsAre(14, 15));
  EXPECT_THAT(calls[1][1].shape, ElementsAre(1, 2));
}

TEST(DecoderCalls, GiveOnlyTheFirstPositionIfThereIsRoomForOne) {
  const std::vector<PortInfo> ports = {{"tokens", DType::kI64, {kOne, kLength}}, {"input_pos", DType::kI64, {kOne}}};
  EXPECT_THAT(numbers(decoder_calls(ports, 5, 3, 3).at(0)[1]), ElementsAre(5));
}

TEST(DecoderCalls, RefuseAnEncoder) {
  const std::vector<PortInfo> ports = {{"ids", DType::kI64, {kLength}}, {"attention_mask", DType::kI64, {kLength}}};
  EXPECT_THAT(error_of([&] { decoder_calls(ports, 0, 1, 1); }), HasSubstr("token ids and positions"));
}

}  // namespace
}  // namespace xg::tools
