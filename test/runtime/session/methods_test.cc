#include <thread>

#include "test/runtime/harness.h"

namespace xg::test {
namespace {

using fb::BufferKind;

// "store" keeps x W in the state, and "read" gives (state + x) W. Their XNNGraphs declare other shapes.
Program store_and_read(uint32_t state_width = 16) {
  Program p;
  const Floats weights = random_floats(16 * 16, 1);
  const fb::Extent stored = *p.store(std::as_bytes(std::span(weights)));
  for (const bool reads : {false, true}) {
    if (reads) p.add_method();
    p.method().name = reads ? "read" : "store";
    const Dims row = {p.number(1), p.number(16)};
    const fb::OperandT x = p.tensor(BufferKind::Input, row, "x");
    fb::OperandT state = p.tensor(BufferKind::State, {p.number(1), p.number(reads ? state_width : 16)});
    p.method().buffers.back()->name = "memory";
    state.shape = row;
    XnnBuilder b;
    const uint32_t input = b.input({reads ? 1U : 7U, 16});
    b.output(b.linear(reads ? b.binary(Kind::XNNAdd, input, b.input({1, 16})) : input, b.named({16, 16}, "w")));
    fb::DelegateT& delegate =
        reads ? p.delegate(b, {x, state}, {p.tensor(BufferKind::Output, row, "y")}) : p.delegate(b, {x}, {state});
    auto& constant = *delegate.constants.emplace_back(std::make_unique<fb::DelegateConstantT>());
    constant.key = "w";
    constant.data = std::make_unique<fb::Extent>(stored);
  }
  return p;
}

TEST(Methods, ShareOneStateAndOnePackedCopyOfAWeight) {
  const File file = store_and_read().file();
  const Array x = random_array({1, 16});
  const Array zeros{{1, 16}, Floats(16)};
  for (const bool xnnpack_only : {false, true}) {
    const auto session = start(file, 1, {.xnnpack_only = xnnpack_only});
    EXPECT_EQ(must(session->model().load_weights(*must(runtime::ThreadPool::create(1))))->entries().size(), 1U);
    ASSERT_TRUE(succeeds(session->select(1)));
    const Array once = run(*session, {x});
    const Array twice = run(*session, {once});
    EXPECT_NE(twice, zeros);

    ASSERT_TRUE(succeeds(session->select(0)));
    ASSERT_TRUE(succeeds(set(*session, 0, x)));
    ASSERT_TRUE(succeeds(session->run()));
    ASSERT_TRUE(succeeds(session->select(1)));
    EXPECT_EQ(output(*session), twice) << "a method keeps its outputs while another runs";
    EXPECT_EQ(run(*session, {zeros}), twice);
    ASSERT_TRUE(succeeds(session->reset()));
    EXPECT_EQ(run(*session, {zeros}), zeros);
    EXPECT_TRUE(fails(session->select(2), Code::kInvalidArgument, "no method 2"));
  }
}

TEST(Methods, TheirStateIsSavedAndRestored) {
  const File file = store_and_read().file();
  const auto session = start(file);
  const auto save = [&] {
    File saved(must(session->save_state({})));
    EXPECT_EQ(must(session->save_state(saved)), saved.size());
    return saved;
  };
  const File blank = save();
  ASSERT_TRUE(succeeds(set(*session, 0, random_array({1, 16}))));
  ASSERT_TRUE(succeeds(session->run()));
  const File saved = save();
  EXPECT_GT(saved.size(), blank.size() + 64) << "zeros take no room";
  ASSERT_TRUE(succeeds(session->select(1)));
  const Array zeros{{1, 16}, Floats(16)};
  const Array wanted = run(*session, {zeros});

  for (size_t at = 0; at < saved.size(); ++at) {
    File damaged = saved;
    damaged[at] ^= std::byte{4};
    EXPECT_FALSE(session->restore_state(damaged).ok()) << at;
    EXPECT_FALSE(session->restore_state(Bytes(saved).first(at)).ok()) << at;
  }
  EXPECT_EQ(run(*session, {zeros}), wanted);
  ASSERT_TRUE(succeeds(session->restore_state(blank)));
  EXPECT_EQ(run(*session, {zeros}), zeros);
  ASSERT_TRUE(succeeds(session->restore_state(saved)));
  EXPECT_EQ(run(*session, {zeros}), wanted);
  const File other = linear_layers(16, 1).file();
  EXPECT_TRUE(fails(start(other)->restore_state(saved), Code::kInvalidArgument, "another model"));
}

TEST(Concurrency, AnotherThreadCancelsARun) {
  Program p;
  const Dims row = {p.number(4)};
  const fb::OperandT between = p.tensor(BufferKind::Scratch, row);
  p.step({p.tensor(BufferKind::Input, row, "x")}, {between}).work.Set(fb::CopyT());
  p.step({between}, {p.tensor(BufferKind::Output, row, "y")}).work.Set(fb::CopyT());
  const File file = p.file();
  const auto session = start(file);
  const Array x = random_array({4});
  ASSERT_TRUE(succeeds(set(*session, 0, x)));
  session->set_observer([&](size_t, const auto&) { std::thread([&] { session->cancel(); }).join(); });
  EXPECT_TRUE(fails(session->run(), Code::kCancelled, "cancelled"));
  session->set_observer({});
  EXPECT_EQ(run(*session, {x}), x);
}

TEST(Methods, MustAgreeOnTheirState) {
  const File file = store_and_read(17).file();
  EXPECT_TRUE(fails(runtime::Session::create(must(open(file))).status(), Code::kInvalidModel, "state \"memory\""));
}

}  // namespace
}  // namespace xg::test
