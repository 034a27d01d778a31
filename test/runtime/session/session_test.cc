#include <atomic>
#include <random>
#include <thread>

#include "test/runtime/harness.h"

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define XG_COUNTS_ALLOCATIONS

// Counts XNNPACK's allocations as well as ours, by standing in for the C library's functions.
namespace {
std::atomic<size_t> allocations = 0;
}

extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

#pragma GCC visibility push(default)
void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* memory, size_t size) { return ++allocations, __libc_realloc(memory, size); }
void* aligned_alloc(size_t alignment, size_t size) { return ++allocations, __libc_memalign(alignment, size); }
int posix_memalign(void** memory, size_t alignment, size_t size) {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
#pragma GCC visibility pop
}
#endif

namespace xg::test {
namespace {

using runtime::Session;

constexpr int64_t kMegabyte = 1 << 20;

Status store_rows(Session& session, const Floats& rows, const Shape& at, int64_t column = 0) {
  XG_TRY(set(session, 0, {{std::ssize(rows) / 4, 4}, rows}));
  XG_TRY(set_indices(session, 1, at));
  XG_TRY(set_indices(session, 2, Shape(8, column)));
  return session.run();
}

TEST(Session, KeepsStateUntilReset) {
  const File file = row_store().file();
  const auto session = start(file);
  ASSERT_TRUE(succeeds(store_rows(*session, {1, 0, 0, 0, 2, 0, 0, 0}, {0, 1})));
  ASSERT_TRUE(succeeds(store_rows(*session, {3, 0, 0, 0}, {7})));
  EXPECT_EQ(output(*session).values, (Floats{2, 4, 0, 0, 0, 0, 0, 6}));
  ASSERT_TRUE(succeeds(session->reset()));
  ASSERT_TRUE(succeeds(session->run()));
  EXPECT_EQ(output(*session).values, (Floats{0, 0, 0, 0, 0, 0, 0, 6}));
}

TEST(Session, ResetRestoresTheFirstContents) {
  Program program = row_store();
  program.method().buffers[5]->data = program.store(std::as_bytes(std::span<const float>(Floats(32, 5))));
  const File file = program.file();
  const auto session = start(file);
  ASSERT_TRUE(succeeds(store_rows(*session, {1, 0, 0, 0}, {0})));
  ASSERT_TRUE(succeeds(session->reset()));
  ASSERT_TRUE(succeeds(store_rows(*session, {}, {})));
  EXPECT_EQ(output(*session).values, Floats(8, 5));
}

TEST(Session, NeedsResetOnlyIfAFailedCallChangedTheState) {
  const File file = row_store().file();
  const auto session = start(file);
  EXPECT_TRUE(fails(store_rows(*session, {1, 1, 1, 1}, {8}), Code::kInvalidArgument, "step 1 (Scatter)"));
  EXPECT_FALSE(session->output(0).ok());
  EXPECT_TRUE(succeeds(store_rows(*session, {1, 1, 1, 1}, {0})));

  EXPECT_TRUE(fails(store_rows(*session, {1, 1, 1, 1}, {1}, 4), Code::kInvalidArgument, "step 2 (Gather)"));
  EXPECT_TRUE(fails(store_rows(*session, {1, 1, 1, 1}, {1}), Code::kNeedsReset, "reset"));
  ASSERT_TRUE(succeeds(session->reset()));
  EXPECT_TRUE(succeeds(session->run()));
}

TEST(Session, ErrorsNameTheInputAndWhatIsAllowed) {
  Program program = row_store();
  program.method().guards.push_back(
      std::make_unique<fb::GuardT>(fb::GuardT{{}, program.size(fb::SizeOp::Add, 0, program.number(-3)), "rows != 3"}));
  const File file = program.file();
  const auto session = start(file);
  const auto refused = [](const Status& status, std::string_view words) {
    return fails(status, Code::kInvalidArgument, words);
  };
  EXPECT_TRUE(refused(session->run(), "input \"x\" has not been set"));
  EXPECT_TRUE(
      refused(set(*session, 0, random_array({65, 4})), "\"x\" has shape [65, 4], but axis 0 must be from 0 to 64"));
  EXPECT_TRUE(refused(set(*session, 0, random_array({1, 5})), "axis 1 must be 4"));
  EXPECT_TRUE(refused(set(*session, 0, random_array({4})), "must have 2 axes: [rows, 4]"));
  EXPECT_TRUE(refused(set(*session, 0, {{1, 4}, {1}}), "has 4 bytes, but shape [1, 4] needs 16"));
  EXPECT_TRUE(refused(set(*session, 1, random_array({1})), "\"at\" is float32, but must be int64"));
  EXPECT_TRUE(refused(set(*session, 3, random_array({1})), "no input 3"));
  EXPECT_TRUE(refused(store_rows(*session, Floats(4), {0, 1}), "\"at\" has shape [2], but axis 0 must be 1 (rows)"));
  EXPECT_TRUE(refused(store_rows(*session, Floats(12), {0, 1, 2}), "condition of the export: rows != 3"));
  EXPECT_TRUE(succeeds(store_rows(*session, Floats(8), {0, 1})));
}

TEST(Session, BindsDerivedAxes) {
  // x has 2 * n + 1 elements, and y is its first n.
  Program p;
  const uint32_t n = p.symbol("n", 0, 1, 10, 2);
  p.method().symbols[0]->factor = 2;
  p.method().symbols[0]->offset = 1;
  const uint32_t twice = p.size(fb::SizeOp::Multiply, p.number(2), n);
  fb::OperandT x = p.tensor(fb::BufferKind::Input, {p.size(fb::SizeOp::Add, twice, p.number(1))}, "x");
  x.shape = {n};
  p.step({x}, {p.tensor(fb::BufferKind::Output, {n})}).work.Set(fb::CopyT());
  const File file = p.file();
  const auto session = start(file);
  const runtime::AxisInfo& axis = session->model().inputs()[0].axes[0];
  EXPECT_EQ(std::tuple(axis.min, axis.max, axis.example, axis.text), std::tuple(3, 21, 5, "(2 * n) + 1"));
  EXPECT_EQ(run(*session, {{{5}, {1, 2, 3, 4, 5}}}).values, (Floats{1, 2}));
  ASSERT_TRUE(succeeds(set(*session, 0, random_array({4}))));
  EXPECT_TRUE(fails(session->run(), Code::kInvalidArgument, "where n is a whole number from 1 to 10"));
}

TEST(Session, UnchangedShapesCostNoResizeAndNoAllocation) {
  for (const File& file : {row_store().file(), linear_layers(4, 3).file()}) {
    const auto session = start(file, 2);
    const Array x = random_array({2, 4});
    ASSERT_TRUE(succeeds(set(*session, 0, x)));
    ASSERT_TRUE(
        succeeds(session->model().inputs().size() > 1 ? store_rows(*session, x.values, {0, 1}) : session->run()));
#ifdef XG_COUNTS_ALLOCATIONS
    const size_t before = allocations;
    EXPECT_GT(before, 0U);
#endif
    bool ok = true;
    for (int i = 0; i < 10; ++i) ok = ok && set(*session, 0, x).ok() && session->run().ok() && session->output(0).ok();
#ifdef XG_COUNTS_ALLOCATIONS
    EXPECT_EQ(allocations.load(), before);
#endif
    EXPECT_TRUE(ok);
    EXPECT_EQ(session->resize_count(), 1U);
  }
}

TEST(Session, TheArenaHoldsOnlyWhatIsLiveAtTheActualShape) {
  const File file = linear_layers(16, 20).file();
  const auto session = start(file, 1, {.xnnpack_only = true});
  for (const int64_t rows : {64, 1, 0, 7}) {
    EXPECT_EQ(run(*session, {random_array({rows, 16})}).shape, (Shape{rows, 16}));
    EXPECT_EQ(session->arena_bytes(), 2 * rows * 16 * sizeof(float));
  }
}

// With d = x + x of [32, 32], it gives d + d, where the second is read as the strides say.
Program sum_of_doubles(int64_t row_stride, int64_t column_stride, bool reads_again = false) {
  Program p;
  const Dims shape = {p.number(32), p.number(32)};
  const auto add = [&](const fb::OperandT& a, const fb::OperandT& b, fb::BufferKind kind) {
    fb::MapT map;
    map.code = {{fb::MapOp::Load, fb::DType::F32, 0, 0, 0, 0},
                {fb::MapOp::Load, fb::DType::F32, 1, 0, 0, 0},
                {fb::MapOp::Add, fb::DType::F32, 0, 1, 0, 0}};
    const fb::OperandT sum = p.tensor(kind, shape, "y");
    p.step({a, b}, {sum}).work.Set(std::move(map));
    return sum;
  };
  const fb::OperandT x = p.tensor(fb::BufferKind::Input, shape, "x");
  const fb::OperandT doubled = add(x, x, fb::BufferKind::Scratch);
  fb::OperandT viewed = doubled;
  viewed.strides = {p.number(row_stride), p.number(column_stride)};
  const fb::OperandT sum = add(doubled, viewed, reads_again ? fb::BufferKind::Scratch : fb::BufferKind::Output);
  if (reads_again) add(sum, doubled, fb::BufferKind::Output);
  return p;
}

TEST(Session, WorksInPlaceOnlyOverWhatNothingElseReads) {
  const Array x = random_array({32, 32});
  const auto arena_for = [&](int64_t row_stride, int64_t column_stride, bool reads_again) {
    const File file = sum_of_doubles(row_stride, column_stride, reads_again).file();
    const auto session = start(file);
    Floats wanted;
    for (int64_t i = 0; i < 1024; ++i) {
      wanted.push_back((reads_again ? 4.0F : 2.0F) * x.values[i] +
                       2 * x.values[i / 32 * row_stride + i % 32 * column_stride]);
    }
    EXPECT_TRUE(near(run(*session, {x}).values, wanted));
    return session->arena_bytes();
  };
  const size_t in_place = arena_for(32, 1, false);
  EXPECT_GE(arena_for(32, 1, true), in_place + 4096);
  for (const auto& [row_stride, column_stride] : {std::pair{1, 32}, {0, 1}, {0, 0}}) {
    EXPECT_GT(arena_for(row_stride, column_stride, false), in_place);
  }
}

TEST(Session, ProfilesOnlyTheRowsThatAnIndexNames) {
  const File file = row_store().file();
  const auto session = start(file);
  session->set_profiling(true);
  ASSERT_TRUE(succeeds(store_rows(*session, {1, 2, 3, 4}, {5})));
  EXPECT_EQ(session->profile()[1].bytes, sizeof(int64_t) + (4 + 4) * sizeof(float));
  EXPECT_EQ(session->profile()[2].bytes, 8 * sizeof(int64_t) + (8 + 8) * sizeof(float));
}

TEST(Session, ProfilesAndObservesEveryStep) {
  const File file = linear_layers(16, 3).file();
  const auto session = start(file);
  std::vector<size_t> seen;
  session->set_observer([&](size_t step, const runtime::StepContext&) { seen.push_back(step); });
  session->set_profiling(true);
  run(*session, {random_array({5, 16})});
  EXPECT_EQ(seen, (std::vector<size_t>{0, 1, 2}));
  ASSERT_EQ(session->profile().size(), 3U);
  EXPECT_EQ(session->profile()[2].operations, 2 * 5 * 16 * 16);
  EXPECT_GE(session->profile()[2].bytes, (2 * 5 * 16 + 16 * 16) * 4);
}

TEST(Session, UnwrittenStateTakesNoMemory) {
  if (!can_measure_memory()) GTEST_SKIP();
  Program program = row_store();
  program.tensor(fb::BufferKind::State, {program.number(64 * kMegabyte)});
  const File file = program.file();
  const int64_t before = resident_bytes();
  const auto session = start(file);
  ASSERT_TRUE(succeeds(store_rows(*session, Floats(4), {0})));
  ASSERT_TRUE(succeeds(session->reset()));
  EXPECT_LT(resident_bytes() - before, 8 * kMegabyte);
}

TEST(Session, AnArenaPastTheLimitIsAnErrorThatPasses) {
  XnnBuilder b;
  const uint32_t column = b.input({1, 1});
  b.output(b.binary(Kind::XNNAdd, column, b.input({1, 1})));
  const auto session = start(b.payload());
  ASSERT_TRUE(succeeds(set(*session, 0, random_array({1 << 18, 1}))));
  ASSERT_TRUE(succeeds(set(*session, 1, random_array({1, 1 << 18}))));
  EXPECT_TRUE(fails(session->run(), Code::kOutOfMemory, "past the limit"));
  EXPECT_EQ(run(*session, {{{1, 1}, {1}}, {{1, 1}, {2}}}).values, Floats{3});
}

TEST(Concurrency, EightSessionsShareOneCopyOfTheWeights) {
  constexpr int64_t kWeights = 16 * kMegabyte;
  const TemporaryFolder folder;
  const std::string path = folder.write("model.xnng", linear_layers(512, 16).file());
  std::vector<Array> wanted;
  {
    const auto alone = must(Session::create(must(runtime::Model::open(path)), {.threads = 1}));
    for (uint32_t i = 0; i < 8; ++i) wanted.push_back(run(*alone, {random_array({i + 1, 512}, i)}));
  }
  const int64_t before = resident_bytes();
  const runtime::Model::Handle model = must(runtime::Model::open(path));
  std::vector<std::unique_ptr<Session>> sessions(8);
  std::vector<std::thread> threads;
  for (uint32_t i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      sessions[i] = must(Session::create(model, {.threads = 1}));
      for (int call = 0; call < 3; ++call) EXPECT_EQ(run(*sessions[i], {random_array({i + 1, 512}, i)}), wanted[i]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  if (can_measure_memory()) {
    EXPECT_LT(resident_bytes() - before, kWeights * 3 / 2);
  }
}

TEST(Soak, MemoryStaysFlat) {
  constexpr uint32_t kSeed = 11;
  SCOPED_TRACE(testing::Message() << "seed " << kSeed);
  XnnBuilder b;
  const uint32_t x = b.input({1, 4, 4, 4});
  const uint32_t filter =
      b.per_channel(b.constant({4, 3, 3, 4}, std::vector<int8_t>(144, 1), Datatype::qcint8), Floats(4, 1));
  const uint32_t image = b.node(Kind::XNNConv2d, XnnBuilder::convolution(b.dynamic_int8(x, 3), filter, 4, 4));
  b.output(b.node(Kind::XNNMaxPooling2d, XnnBuilder::pool(b.binary(Kind::XNNAdd, image, x), 2)));
  const File payload = b.payload();
  std::minstd_rand random(kSeed);
  const auto size = [&] { return static_cast<int64_t>(2 + random() % 8); };
  const auto lasting = start(payload);
  const auto round = [&] {
    for (int opened = 0; opened < 100; ++opened) {
      for (int call = 0; call < 15; ++call) run(*lasting, {random_array({size(), size(), size(), 4})});
      const Array input = random_array({size(), size(), size(), 4});
      EXPECT_EQ(run(*start(payload), {input}), run(*lasting, {input}));
    }
  };
  round();
  const int64_t before = resident_bytes();
  for (int i = 0; i < 3; ++i) round();
  if (can_measure_memory()) {
    EXPECT_LT(resident_bytes() - before, kMegabyte / 2);
  }
}

}  // namespace
}  // namespace xg::test
