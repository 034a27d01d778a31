package org.xnngraph;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** One of a model's programs. All share its weights, and in a session its state. */
public final class Method {
  final int index;
  private final String name;
  private final List<Port> inputs;
  private final List<Port> outputs;

  Method(long model, int index, String name) {
    this.index = index;
    this.name = name;
    inputs = Collections.unmodifiableList(Arrays.asList(Native.ports(model, index, true)));
    outputs = Collections.unmodifiableList(Arrays.asList(Native.ports(model, index, false)));
  }

  public String name() {
    return name;
  }

  public List<Port> inputs() {
    return inputs;
  }

  public List<Port> outputs() {
    return outputs;
  }
}
