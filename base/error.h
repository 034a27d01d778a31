#pragma once

// The lowering side's one exception. The runtime never includes this.

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace xg {

class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Code code() const { return code_; }
  Status status() const { return {code_, what()}; }

 private:
  Code code_;
};

template <typename... Pieces>
[[noreturn]] void fail(Code code, const Pieces&... pieces) {
  throw Error(code, cat(pieces...));
}

// The model is sound, but cannot be lowered faithfully.
template <typename... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  fail(Code::kUnsupported, pieces...);
}

inline void or_throw(const Status& status) {
  if (!status.ok()) throw Error(status.code(), status.message());
}

template <typename T>
T or_throw(Result<T> result) {
  or_throw(result.status());
  return std::move(*result);
}

// Runs `work` and turns whatever it throws into a failure.
template <typename Work>
auto catching(const Work& work) -> Result<decltype(work())> {
  try {
    return work();
  } catch (const Error& error) {
    return error.status();
  } catch (const std::bad_alloc&) {
    return failure(Code::kOutOfMemory, "out of memory");
  } catch (const std::exception& error) {
    return failure(Code::kInternal, "internal error: ", error.what());
  }
}

// Runs `work`, and puts "context: " before the message of whatever it throws.
template <typename Work>
auto within(std::string_view context, const Work& work) {
  auto result = catching(work);
  or_throw(result.status().within(context));
  return std::move(*result);
}

}  // namespace xg

// Throws kInvalidModel unless the condition holds. The message is only built on failure.
#define XG_REQUIRE(condition, ...)                                        \
  do {                                                                    \
    if (!(condition)) ::xg::fail(::xg::Code::kInvalidModel, __VA_ARGS__); \
  } while (false)
