package org.xnngraph;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** A .xnng file and its packed weights, which all its sessions share. Any thread may use it. */
public final class Model implements AutoCloseable {
  /** How a model is opened. */
  public static final class Options {
    private String cacheFolder = "";
    private boolean xnnpackOnly;

    /** Keeps the packed weights in this folder, so that the next load is quick. */
    public Options cacheFolder(String folder) {
      cacheFolder = folder;
      return this;
    }

    /** Runs delegates on XNNPACK even where a fast path is faster. */
    public Options xnnpackOnly(boolean only) {
      xnnpackOnly = only;
      return this;
    }
  }

  private long handle;
  private final List<Port> inputs;
  private final List<Port> outputs;

  // Native code reads a model that was opened from memory in place, so this must stay reachable.
  @SuppressWarnings("unused")
  private final ByteBuffer memory;

  private Model(long handle, ByteBuffer memory) {
    this.handle = handle;
    this.memory = memory;
    inputs = Collections.unmodifiableList(Arrays.asList(Native.ports(handle, true)));
    outputs = Collections.unmodifiableList(Arrays.asList(Native.ports(handle, false)));
  }

  public static Model open(String path) {
    return open(path, new Options());
  }

  public static Model open(String path, Options options) {
    return new Model(Native.openPath(Native.encode(path), Native.encode(options.cacheFolder), options.xnnpackOnly), null);
  }

  public static Model open(int descriptor, long offset, long length) {
    return open(descriptor, offset, length, new Options());
  }

  /** Opens a part of a file, such as an Android asset. The descriptor stays the caller's, and may be closed at once. */
  public static Model open(int descriptor, long offset, long length, Options options) {
    if (offset < 0 || length < 0) {
      throw new IllegalArgumentException("the offset and the length must not be negative");
    }
    byte[] cacheFolder = Native.encode(options.cacheFolder);
    return new Model(Native.openDescriptor(descriptor, offset, length, cacheFolder, options.xnnpackOnly), null);
  }

  public static Model open(ByteBuffer file) {
    return open(file, new Options());
  }

  /** Opens the remaining bytes of a direct buffer, which must not change while the model or a session is in use. */
  public static Model open(ByteBuffer file, Options options) {
    Native.requireDirect(file);
    ByteBuffer memory = file.slice();
    return new Model(Native.openBuffer(memory, Native.encode(options.cacheFolder), options.xnnpackOnly), memory);
  }

  public List<Port> inputs() {
    return inputs;
  }

  public List<Port> outputs() {
    return outputs;
  }

  /** A session with one thread for each performance core that the process may use. */
  public Session newSession() {
    return newSession(0);
  }

  /** A session with this many threads, or with 0 as {@link #newSession()}. */
  public synchronized Session newSession(int threads) {
    if (handle == 0) {
      throw new IllegalStateException("the model is closed");
    }
    if (threads < 0) {
      throw new IllegalArgumentException("threads must not be negative");
    }
    return new Session(this, Native.createSession(handle, threads));
  }

  /** Sessions that exist keep working, and the weights are freed with the last of them. Closing twice is harmless. */
  @Override
  public synchronized void close() {
    if (handle != 0) {
      Native.closeModel(handle);
      handle = 0;
    }
  }
}
