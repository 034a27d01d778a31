#pragma once

// What the classes on the tasks' C API share. The package takes turns on each.

#include <xnngraph/tasks.h>

#include <memory>

#include "bindings/python/native.h"

namespace xg::python {

// Runs a function of that API without the GIL.
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  const xnng_status status = without_gil([&] { return function(arguments...); });
  if (status != XNNG_OK) fail(static_cast<Code>(status), xnng_tasks_last_error());
}

template <typename Handle, auto make, auto destroy>
class Task {
 public:
  Task(nb::handle model, size_t threads) {
    xnng_session_options options = XNNG_SESSION_OPTIONS_INIT;
    options.threads = threads;
    Handle* made = nullptr;
    call(make, model_of(model), &options, &made);
    handle_.reset(made);
  }

  Handle* get() const { return handle_.get(); }

 private:
  std::unique_ptr<Handle, void (*)(Handle*)> handle_{nullptr, destroy};
};

}  // namespace xg::python
