#include "base/os/workers.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/os/system.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace xg {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using std::chrono::steady_clock;

constexpr microseconds kSpinTime(20);  // After this, a waiting thread offers its core to others.
constexpr milliseconds kAwakeTime(1);  // After a job, since the next is likely to follow.
constexpr milliseconds kShortestRest(8);
constexpr milliseconds kLongestRest(512);

void relax() {
#if defined(_M_X64) && defined(_MSC_VER)
  _mm_pause();
#elif defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// False if `patience` runs out first.
bool poll(nanoseconds patience, const auto& is_done) {
  if (is_done()) return true;
  for (const auto start = steady_clock::now();;) {
    for (int i = 0; i < 16; ++i) {
      relax();
      if (is_done()) return true;
    }
    const nanoseconds waited = steady_clock::now() - start;
    if (waited > patience) return false;
    if (waited > kSpinTime) std::this_thread::yield();
  }
}

// Compares the time for which the calling thread wanted a core with the time for which it had one.
class CoreShare {
 public:
  // Sleeping is not wanting.
  void pause() { wanted_ += steady_clock::now() - resumed_; }
  void resume() { resumed_ = steady_clock::now(); }

  // How long to stand down: not at all on a core of its own, and longer each time that it finds the core shared.
  nanoseconds rest_needed() {
    pause();
    resume();
    if (wanted_ < window_) return {};
    const nanoseconds before = std::exchange(used_, os::thread_time());
    const bool is_shared = used_ - before < std::exchange(wanted_, {}) * 2 / 3;
    rest_ = std::clamp<nanoseconds>(is_shared ? rest_ * 2 : rest_ / 2, kShortestRest / 2, kLongestRest);
    return is_shared ? rest_ : nanoseconds();
  }

 private:
  // Longer than a scheduler's time slice, and than a tick of the clock.
  nanoseconds window_ = std::max<nanoseconds>(milliseconds(8), 8 * os::thread_time_tick());
  steady_clock::time_point resumed_ = steady_clock::now();
  nanoseconds wanted_{};
  nanoseconds used_ = os::thread_time();
  nanoseconds rest_ = kShortestRest / 2;
};

}  // namespace

class Workers::Worker {
 public:
  Worker(Workers& team, size_t thread) : team_(team), thread_(thread) {}
  Worker(const Worker&) = delete;

  ~Worker() {
    stopping_ = true;
    wake();
    handle_.reset();
  }

  bool start() {
    handle_ = os::Thread::start([this] { serve(); });
    return handle_ != nullptr;
  }

  bool is_resting() const { return is_resting_.load(std::memory_order_relaxed); }
  bool is_working() const { return state_ == State::kWorking; }

  void invite() {
    if (state_.exchange(State::kInvited) == State::kAsleep) wake();
  }
  // False if it has taken the job up.
  bool withdraw_invitation() { return change(State::kInvited, State::kIdle); }

 private:
  enum class State : uint8_t { kIdle, kInvited, kWorking, kAsleep };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void wake() {
    // Once the lock has been had, the worker either waits or has yet to test its condition.
    mutex_.lock();
    mutex_.unlock();
    woken_.notify_one();
  }

  void serve() {
    for (CoreShare core; !stopping_;) {
      const bool was_invited = poll(kAwakeTime, [&] { return state_ == State::kInvited || stopping_; });
      if (change(State::kInvited, State::kWorking)) {
        team_.share_(thread_);
        state_ = State::kIdle;
        team_.report_done();
      }
      const nanoseconds rest = core.rest_needed();
      if (was_invited && rest == nanoseconds()) continue;
      core.pause();
      sleep(rest);
      core.resume();
    }
  }

  // Refuses jobs for the time of `rest`, and then waits for one.
  void sleep(nanoseconds rest) {
    std::unique_lock lock(mutex_);
    if (rest > nanoseconds()) {
      is_resting_ = true;
      woken_.wait_for(lock, rest, [&] { return stopping_.load(); });
      is_resting_ = false;
    }
    if (change(State::kIdle, State::kAsleep)) woken_.wait(lock, [&] { return state_ != State::kAsleep || stopping_; });
  }

  alignas(64) std::atomic<State> state_ = State::kIdle;
  alignas(64) std::atomic<bool> is_resting_ = false;
  std::atomic<bool> stopping_ = false;
  Workers& team_;
  size_t thread_;
  std::unique_ptr<os::Thread> handle_;
  std::mutex mutex_;
  std::condition_variable woken_;
};

Workers::Workers(Share share) : share_(std::move(share)) {}

Workers::~Workers() { workers_.clear(); }

Result<std::unique_ptr<Workers>> Workers::start(size_t threads, Share share) {
  std::unique_ptr<Workers> team(new Workers(std::move(share)));
  team->chosen_.reserve(threads);
  for (size_t thread = 1; os::kHasThreads && thread < threads; ++thread) {
    if (!team->workers_.emplace_back(std::make_unique<Worker>(*team, thread))->start()) {
      return failure(Code::kOutOfMemory, "cannot start ", threads, " threads");
    }
  }
  return team;
}

std::span<const size_t> Workers::choose(size_t most) {
  chosen_.assign(1, 0);
  for (size_t i = 0; i < workers_.size() && chosen_.size() < most; ++i) {
    if (!workers_[i]->is_resting()) chosen_.push_back(i + 1);
  }
  return chosen_;
}

void Workers::run() {
  const auto helpers = std::span(chosen_).subspan(1);
  for (const size_t thread : helpers) workers_[thread - 1]->invite();
  const Clock::time_point started = Clock::now();
  share_(0);
  for (const size_t thread : helpers) {
    if (!workers_[thread - 1]->withdraw_invitation()) await(*workers_[thread - 1], started);
  }
}

// A worker has at most one item left, which is a small part of the job. If it takes longer it has lost its core, and
// ours is then best left free for it.
void Workers::await(Worker& worker, Clock::time_point started) {
  const auto is_done = [&] { return !worker.is_working(); };
  if (is_done() || poll(2 * kSpinTime + (Clock::now() - started) / 4, is_done)) return;
  std::unique_lock lock(mutex_);
  caller_sleeps_ = true;
  done_.wait(lock, is_done);
  caller_sleeps_ = false;
}

void Workers::report_done() {
  if (!caller_sleeps_) return;
  mutex_.lock();
  mutex_.unlock();
  done_.notify_one();
}

}  // namespace xg
