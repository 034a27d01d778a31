#pragma once

// The runtime's public C API, with failures thrown.

#include <xnngraph/xnngraph.h>

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace xg::tasks {

inline void check(xnng_status status) {
  if (status != XNNG_OK) fail(static_cast<Code>(status), xnng_last_error());
}

std::optional<std::string> read_blob(const xnng_model* model, const char* name);
std::string require_blob(const xnng_model* model, const char* name);

class Session {
 public:
  Session(const xnng_model* model, const xnng_session_options* options);

  xnng_session* get() const { return session_.get(); }
  void select(std::string_view method);
  void run() { check(xnng_session_run(get())); }

  // To be filled.
  template <typename T>
  std::span<T> input(size_t index, std::initializer_list<int64_t> shape) {
    const std::span<std::byte> bytes = input_bytes(index, shape, sizeof(T));
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<std::byte> input_bytes(size_t index, std::span<const int64_t> shape, size_t element_size);

  // Of float32. It lasts until the method's next run.
  std::span<const float> output(size_t index = 0);

 private:
  std::unique_ptr<xnng_session, void (*)(xnng_session*)> session_{nullptr, xnng_session_destroy};
  std::vector<std::string> methods_;
};

}  // namespace xg::tasks
