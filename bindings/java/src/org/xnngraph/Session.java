package org.xnngraph;

/** Runs a model, with its own memory, state and threads. Calls from several threads take turns. */
public final class Session implements AutoCloseable {
  private final Model model;
  private final Object closing = new Object();
  private long handle;

  Session(Model model, long handle) {
    this.model = model;
    this.handle = handle;
  }

  public Model model() {
    return model;
  }

  /** Takes the inputs in the model's order, and returns the outputs as new tensors. */
  public Tensor[] run(Tensor... inputs) {
    if (model.methods().size() > 1) {
      throw new IllegalArgumentException("the model has several methods; use call()");
    }
    return call(model.methods().get(0), inputs);
  }

  /** As {@link #run}, for the method of this name. */
  public Tensor[] call(String name, Tensor... inputs) {
    for (Method method : model.methods()) {
      if (method.name().equals(name)) {
        return call(method, inputs);
      }
    }
    throw new IllegalArgumentException("the model has no method " + name);
  }

  private synchronized Tensor[] call(Method method, Tensor[] inputs) {
    requireOpen();
    if (inputs.length != method.inputs().size()) {
      throw new IllegalArgumentException("the model takes " + method.inputs().size() + " inputs, not " + inputs.length);
    }
    Native.select(handle, method.index);
    for (int i = 0; i < inputs.length; i++) {
      Native.setInput(handle, i, inputs[i].dtype().ordinal(), inputs[i].shape(), inputs[i].data());
    }
    Native.run(handle);
    Tensor[] outputs = new Tensor[method.outputs().size()];
    for (int i = 0; i < outputs.length; i++) {
      outputs[i] = Tensor.allocate(method.outputs().get(i).dtype(), Native.outputShape(handle, i));
      Native.copyOutput(handle, i, outputs[i].data());
    }
    return outputs;
  }

  /** Returns the state, such as a KV cache, to what it was at the start. */
  public synchronized void reset() {
    requireOpen();
    Native.reset(handle);
  }

  public synchronized byte[] saveState() {
    requireOpen();
    return Native.saveState(handle);
  }

  /** Takes what any session of the same model file has saved. */
  public synchronized void restoreState(byte[] saved) {
    requireOpen();
    Native.restoreState(handle, java.util.Objects.requireNonNull(saved));
  }

  /** From another thread: the run in progress, if there is one, throws with the code CANCELLED. */
  public void cancel() {
    synchronized (closing) {
      Native.cancel(handle);
    }
  }

  /** Waits for a call in progress. Later calls throw IllegalStateException. Closing twice is harmless. */
  @Override
  public synchronized void close() {
    synchronized (closing) {
      Native.closeSession(handle);
      handle = 0;
    }
  }

  private void requireOpen() {
    if (handle == 0) {
      throw new IllegalStateException("the session is closed");
    }
  }
}
