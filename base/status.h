#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace xg {

enum class Code : uint8_t {
  kOk,
  kInvalidArgument,  // A call's arguments or input values.
  kInvalidModel,     // A damaged or foreign file.
  kUnsupported,      // A sound model that this build cannot take.
  kIo,
  kOutOfMemory,
  kNeedsReset,  // An earlier call failed after it had changed the session's state.
  kInternal,
  kCancelled,
};

// Success, or a code with a message that stands alone. Success allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

  // The same failure, with "context: " before its message.
  Status within(std::string_view context) const { return ok() ? *this : Status(code_, cat(context, ": ", message_)); }

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

template <typename... Pieces>
Status failure(Code code, const Pieces&... pieces) {
  return {code, cat(pieces...)};
}

// A value, or the failure that prevented it.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status status) : status_(std::move(status)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace xg

// Returns from the caller if a Status is a failure.
#define XG_TRY(expression)                                                        \
  do {                                                                            \
    if (::xg::Status xg_status = (expression); !xg_status.ok()) return xg_status; \
  } while (false)

// XG_ASSIGN(auto file, MappedFile::open(path)); takes a Result's value, or returns its failure.
#define XG_ASSIGN(target, expression) XG_ASSIGN_VIA(XG_PASTE(xg_result_, __LINE__), target, expression)
#define XG_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                     \
  if (!(result).ok()) return (result).status();   \
  target = std::move(*(result))
#define XG_PASTE(a, b) XG_PASTE_EXPANDED(a, b)
#define XG_PASTE_EXPANDED(a, b) a##b
