// What the C++ wrappers text.hpp, audio.hpp and image.hpp share.

#pragma once

#include <xnngraph/tasks.h>

#include <memory>
#include <xnngraph/xnngraph.hpp>

namespace xnngraph::detail {

inline Status task_status(xnng_status code) { return {code, code == XNNG_OK ? "" : xnng_tasks_last_error()}; }

// Owns the handle of the class Self.
template <typename Self, typename Handle, auto make, auto destroy>
class Task {
 public:
  static Result<Self> create(const Model& model, const SessionOptions& options = {}) {
    const xnng_session_options plain = options.plain();
    Handle* made = nullptr;
    if (Status status = task_status(make(model.get(), &plain, &made)); !status) return status;
    Self task;
    task.handle_.reset(made);
    return task;
  }

  Handle* get() const { return handle_.get(); }

 private:
  friend Self;
  Task() = default;

  std::unique_ptr<Handle, void (*)(Handle*)> handle_{nullptr, destroy};
};

}  // namespace xnngraph::detail
