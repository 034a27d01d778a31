#pragma once

// Threads that help with a job if they can. Nobody waits for a worker that has not begun, and a worker that finds its
// core shared stands down for a while, so a busy machine runs a job about as fast as one thread would.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/status.h"

namespace xg {

class Workers {
 public:
  // One thread's part in a job; the caller is thread 0. It takes over whatever the others have not begun.
  using Share = std::function<void(size_t thread)>;

  // Starts threads 1 to `threads` - 1.
  static Result<std::unique_ptr<Workers>> start(size_t threads, Share share);
  ~Workers();

  // The threads for the next job, in order: the caller, and others that are free, up to `most` in all.
  std::span<const size_t> choose(size_t most);
  // Invites the chosen threads, does the caller's share, and waits for those that came.
  void run();

 private:
  class Worker;
  using Clock = std::chrono::steady_clock;

  explicit Workers(Share share);

  void await(Worker& worker, Clock::time_point started);
  void report_done();

  Share share_;
  std::vector<std::unique_ptr<Worker>> workers_;  // By thread, less one.
  std::vector<size_t> chosen_;
  alignas(64) std::atomic<bool> caller_sleeps_ = false;
  std::mutex mutex_;
  std::condition_variable done_;
};

// Changes in the child of a fork(), which has none of its parent's other threads.
uint32_t fork_generation();

}  // namespace xg
