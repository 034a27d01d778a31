package org.xnngraph;

/** Runs a model, with its own memory, state and threads. Calls from several threads take turns. */
public final class Session implements AutoCloseable {
  private final Model model;
  private long handle;

  Session(Model model, long handle) {
    this.model = model;
    this.handle = handle;
  }

  public Model model() {
    return model;
  }

  /** Takes the inputs in the model's order, and returns the outputs as new tensors. */
  public synchronized Tensor[] run(Tensor... inputs) {
    requireOpen();
    if (inputs.length != model.inputs().size()) {
      throw new IllegalArgumentException("the model takes " + model.inputs().size() + " inputs, not " + inputs.length);
    }
    for (int i = 0; i < inputs.length; i++) {
      Native.setInput(handle, i, inputs[i].dtype().ordinal(), inputs[i].shape(), inputs[i].data());
    }
    Native.run(handle);
    Tensor[] outputs = new Tensor[model.outputs().size()];
    for (int i = 0; i < outputs.length; i++) {
      outputs[i] = Tensor.allocate(model.outputs().get(i).dtype(), Native.outputShape(handle, i));
      Native.copyOutput(handle, i, outputs[i].data());
    }
    return outputs;
  }

  /** Returns the state, such as a KV cache, to what it was at the start. */
  public synchronized void reset() {
    requireOpen();
    Native.reset(handle);
  }

  /** Waits for a call in progress. Later calls throw IllegalStateException. Closing twice is harmless. */
  @Override
  public synchronized void close() {
    if (handle != 0) {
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
