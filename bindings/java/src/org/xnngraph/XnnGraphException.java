package org.xnngraph;

/** Whatever the runtime refuses or fails to do. The message names the cause. */
public final class XnnGraphException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** The kinds of failure, in the order of the C API. */
  public enum Code {
    INVALID_ARGUMENT,
    INVALID_MODEL,
    UNSUPPORTED,
    IO,
    OUT_OF_MEMORY,
    NEEDS_RESET,
    INTERNAL,
    CANCELLED
  }

  private final Code code;

  // Called from native code.
  XnnGraphException(int code, byte[] message) {
    super(Native.decode(message));
    this.code = Code.values()[code - 1];
  }

  public Code code() {
    return code;
  }
}
