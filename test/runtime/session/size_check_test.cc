#include "runtime/session/size_check.h"

#include "test/runtime/harness.h"

namespace xg::test {
namespace {

// The rows of a table [vocabulary, width] that up to `most` tokens name.
Program embedding(int64_t vocabulary, int64_t width, int64_t most) {
  Program p;
  const uint32_t tokens = p.symbol("tokens", 0, 1, most, 2);
  const uint32_t zero = p.number(0);
  const uint32_t one = p.number(1);
  const uint32_t columns = p.number(width);
  const fb::OperandT ids = p.tensor(fb::BufferKind::Input, {tokens}, "ids", fb::DType::I64);
  const fb::OperandT table = p.tensor(fb::BufferKind::State, {p.number(vocabulary), columns});
  p.step({{{}, table.buffer, {tokens, columns, p.number(vocabulary)}, {zero, one, columns}, zero},
          {{}, ids.buffer, {tokens, columns}, {one, zero}, zero}},
         {p.tensor(fb::BufferKind::Output, {tokens, columns})})
      .work.Set(fb::GatherT());
  return p;
}

Status sizes_of(const Program& program) {
  const File file = program.file();
  return runtime::check_sizes(*must(open(file)));
}

TEST(RealSizes, AGatherRunsWhateverItsTablesLength) {
  const File file = embedding(262'144, 64, 32'000).file();
  const auto session = start(file);
  ASSERT_TRUE(succeeds(set_indices(*session, 0, Shape(32'000, 262'143))));
  ASSERT_TRUE(succeeds(session->run()));
  EXPECT_EQ(output(*session).values, Floats(32'000 * 64));
  EXPECT_TRUE(succeeds(sizes_of(embedding(262'144, 5376, 131'072))));
}

TEST(RealSizes, TheLargestShapesAreSized) {
  const Status status = sizes_of(embedding(16, 1 << 20, 1 << 16));
  EXPECT_TRUE(fails(status, Code::kOutOfMemory, "its largest shapes (ids [65536]): step 0 (Gather)"));
  EXPECT_TRUE(succeeds(sizes_of(embedding(16, 1 << 20, INT64_MAX)))) << "an unbounded axis has no largest size";
}

TEST(RealSizes, TheLargestShapesKeepToTheGuards) {
  Program program = embedding(16, 1 << 20, 1 << 16);
  const uint32_t is_odd = program.size(fb::SizeOp::Modulo, 0, program.number(2));
  program.method().symbols[0]->example = 3;
  program.method().guards.push_back(std::make_unique<fb::GuardT>(fb::GuardT{{}, is_odd, "tokens % 2 == 1"}));
  EXPECT_TRUE(fails(sizes_of(program), Code::kOutOfMemory, "(ids [65535])"));
}

}  // namespace
}  // namespace xg::test
