#pragma once

#include <cstddef>
#include <memory>

#include "base/error.h"

namespace xg::text::jinja {

// The time and memory that one rendering may take. While it lives, it is its thread's current one.
class Budget {
 public:
  static constexpr size_t kStep = 64;  // The work of one node of the template, where one byte copied is 1.

  explicit Budget(size_t input_bytes)
      : work_((uint64_t{1} << 30) + uint64_t{4096} * input_bytes), bytes_((64u << 20) + uint64_t{48} * input_bytes) {
    current_ = this;
  }
  Budget(const Budget&) = delete;
  ~Budget() { current_ = nullptr; }

  static void spend(size_t work) {
    if (work > current_->work_) refuse("it takes too many steps");
    current_->work_ -= work;
  }
  static void hold(size_t bytes) {
    if (bytes > current_->bytes_) refuse("it takes too much memory");
    spend(kStep + bytes);
    current_->bytes_ -= bytes;
  }
  static void release(size_t bytes) { current_->bytes_ += bytes; }

 private:
  static inline thread_local Budget* current_ = nullptr;
  uint64_t work_, bytes_;
};

// The allocator of all that a template can make grow.
template <typename T>
struct Charged {
  using value_type = T;

  Charged() = default;
  template <typename Other>
  Charged(const Charged<Other>&) {}

  T* allocate(size_t count) {
    Budget::hold(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* data, size_t count) {
    Budget::release(count * sizeof(T));
    std::allocator<T>().deallocate(data, count);
  }
  bool operator==(const Charged&) const = default;
};

}  // namespace xg::text::jinja
