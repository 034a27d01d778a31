package org.xnngraph;

import java.util.function.LongConsumer;
import java.util.function.LongFunction;
import java.util.function.LongUnaryOperator;

/** The native handle of a task. Calls on it take turns. */
final class Task {
  // A model that was opened from a buffer keeps that buffer reachable.
  @SuppressWarnings("unused")
  private final Model model;

  private final LongConsumer destroy;
  private final Object closing = new Object();
  private long handle;
  private boolean isBusy;

  Task(Model model, LongUnaryOperator create, LongConsumer destroy) {
    this.model = model;
    this.destroy = destroy;
    synchronized (model) {
      handle = create.applyAsLong(model.handle());
    }
  }

  synchronized <T> T call(LongFunction<T> work) {
    if (handle == 0 || isBusy) {
      throw new IllegalStateException(handle == 0 ? "the task is closed" : "from its callback, a task can only be cancelled");
    }
    isBusy = true;
    try {
      return work.apply(handle);
    } finally {
      isBusy = false;
    }
  }

  void run(LongConsumer work) {
    call(held -> {
      work.accept(held);
      return null;
    });
  }

  /** Does not wait for its turn. After closing, `work` is given 0. */
  void interrupt(LongConsumer work) {
    synchronized (closing) {
      work.accept(handle);
    }
  }

  synchronized void close() {
    if (handle != 0) {
      run(held -> {
        synchronized (closing) {
          destroy.accept(held);
          handle = 0;
        }
      });
    }
  }
}
