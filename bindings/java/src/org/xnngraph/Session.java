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
    return runInto(new Tensor[onlyMethod().outputs().size()], inputs);
  }

  /**
   * As {@link #run}, but writes to the tensors in {@code outputs}, and returns that array. One that is null, or has
   * another dtype or shape, is replaced by a new one. So calls with one array allocate tensors only when shapes change.
   */
  public Tensor[] runInto(Tensor[] outputs, Tensor... inputs) {
    return call(onlyMethod(), outputs, inputs);
  }

  /** As {@link #run}, for the method of this name. */
  public Tensor[] call(String name, Tensor... inputs) {
    return callInto(name, new Tensor[method(name).outputs().size()], inputs);
  }

  /** As {@link #runInto}, for the method of this name. */
  public Tensor[] callInto(String name, Tensor[] outputs, Tensor... inputs) {
    return call(method(name), outputs, inputs);
  }

  private Method onlyMethod() {
    if (model.methods().size() > 1) {
      throw new IllegalArgumentException("the model has several methods; use call()");
    }
    return model.methods().get(0);
  }

  private Method method(String name) {
    for (Method method : model.methods()) {
      if (method.name().equals(name)) {
        return method;
      }
    }
    throw new IllegalArgumentException("the model has no method " + name);
  }

  private synchronized Tensor[] call(Method method, Tensor[] outputs, Tensor[] inputs) {
    requireOpen();
    if (inputs.length != method.inputs().size()) {
      throw new IllegalArgumentException("the model takes " + method.inputs().size() + " inputs, not " + inputs.length);
    }
    if (outputs.length != method.outputs().size()) {
      throw new IllegalArgumentException("the model gives " + method.outputs().size() + " outputs, not " + outputs.length);
    }
    Native.select(handle, method.index);
    for (int i = 0; i < inputs.length; i++) {
      Native.setInput(handle, i, inputs[i].dtype().ordinal(), inputs[i].shape(), inputs[i].data());
    }
    Native.run(handle);
    for (int i = 0; i < outputs.length; i++) {
      DType dtype = method.outputs().get(i).dtype();
      long[] shape = Native.outputShape(handle, i);
      if (outputs[i] == null || !outputs[i].canReceive(dtype, shape)) {
        outputs[i] = Tensor.allocate(dtype, shape);
      }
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
