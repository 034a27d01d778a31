#include <pthreadpool.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "base/os/workers.h"
#include "runtime/kernels/support/parallel.h"
#include "test/runtime/harness.h"

namespace xg::test {
namespace {

TEST(Threads, IdleWorkersSleep) {
  if (!kIsUnix) GTEST_SKIP() << "clock() does not count CPU time";
  const File file = linear_layers(256, 2).file();
  const auto session = start(file, 2);
  const Array x = random_array({64, 256});
  const Array first = run(*session, {x});
  // Waits for a spell in which the process uses next to no CPU time, then checks that the pool wakes again.
  bool quiet = false;
  for (int spell = 0; spell < 200 && !quiet; ++spell) {
    const std::clock_t start = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    quiet = std::clock() - start < CLOCKS_PER_SEC / 1000;
  }
  EXPECT_TRUE(quiet);
  EXPECT_EQ(run(*session, {x}), first);
  EXPECT_TRUE(fails(runtime::Session::create(must(open(file)), {.threads = 257}).status(), Code::kInvalidArgument,
                    "limit of 256"));
}

TEST(Concurrency, EveryItemIsDoneOnceWhoeverComes) {
  const auto pool = must(runtime::ThreadPool::create(5));
  const runtime::StepContext context{.pool = pool.get(), .threads = pool->threads()};
  for (int64_t round = 0; round < 3000; ++round) {
    std::vector<int> visits(1 + round % 67);
    runtime::parallel_for(context, std::ssize(visits), 1e5, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t i = begin; i < end; ++i) ++visits[i];
      if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    });
    ASSERT_EQ(visits, std::vector<int>(visits.size(), 1)) << "round " << round;
  }
}

TEST(Concurrency, TheCallerWaitsForAWorkerThatHasBegun) {
  std::atomic<bool> has_begun = false;
  bool has_ended = false;
  const auto workers = must(Workers::start(2, [&](size_t thread) {
    if (thread == 0) {
      while (!has_begun) std::this_thread::yield();
      return;
    }
    has_begun = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    has_ended = true;
  }));
  while (workers->choose(2).size() < 2) std::this_thread::yield();
  workers->run();
  EXPECT_TRUE(has_ended);
}

TEST(Concurrency, AWorkerThatLosesItsCoreStandsDownAndReturns) {
  // To the clocks, a worker that sleeps in a job is one that has been put off its core.
  std::atomic<bool> has_begun = false;
  std::unique_ptr<Workers> workers;
  workers = must(Workers::start(2, [&](size_t thread) {
    if (thread == 0) {
      while (!has_begun) std::this_thread::yield();
      return;
    }
    has_begun = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }));
  bool has_rested = false;
  for (int job = 0; job < 200 && !has_rested; ++job) {
    has_begun = false;
    has_rested = workers->choose(2).size() == 1;
    if (!has_rested) workers->run();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_TRUE(has_rested);
  for (int tries = 0; tries < 5000 && workers->choose(2).size() == 1; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(workers->choose(2).size(), 2U);
}

TEST(Threads, SmallWorkStaysOnTheCaller) {
  const auto pool = must(runtime::ThreadPool::create(4));
  pool->expect_cycles(runtime::ThreadPool::kLeastCyclesPerThread);
  std::atomic<size_t> helped = 0;
  const auto item = [](void* count, size_t thread, size_t) {
    *static_cast<std::atomic<size_t>*>(count) += thread;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  };
  pthreadpool_parallelize_1d_with_thread(pool->get(), item, &helped, 100, 0);
  EXPECT_EQ(helped, 0U);
}

#ifndef _WIN32
TEST(Threads, ASessionWorksInAForkedChild) {
  if (!can_measure_memory()) GTEST_SKIP() << "sanitizers and emulators do not start threads after a fork";
  const Array x = random_array({64, 256});
  const File file = linear_layers(256, 2).file();
  for (const bool xnnpack_only : {false, true}) {
    auto session = start(file, 3, {.xnnpack_only = xnnpack_only});
    auto unused = start(file, 2);
    const Array wanted = run(*session, {x});
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      const bool agrees = session->run().ok() && output(*session) == wanted && session->threads() == 3;
      session.reset();
      unused.reset();
      _exit(agrees ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(run(*session, {x}), wanted);
  }
}
#endif

}  // namespace
}  // namespace xg::test
