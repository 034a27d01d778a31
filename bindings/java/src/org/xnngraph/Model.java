package org.xnngraph;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A .xnng file and its packed weights, which all its sessions share. Any thread may use it. */
public final class Model implements AutoCloseable {
  /** How a model is opened. */
  public static final class Options {
    private final Map<String, String> values = new HashMap<>();

    /** Keeps the packed weights in this folder, so that the next load is quick. */
    public Options cacheFolder(String folder) {
      return set("cache", folder);
    }

    /** Runs delegates on XNNPACK even where a fast path is faster. */
    public Options xnnpackOnly(boolean only) {
      return set("xnnpack_only", only ? "on" : "");
    }

    /** The names are those of named_options.h. */
    private Options set(String name, String value) {
      values.put(name, value);
      return this;
    }

    private byte[] encode() {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      for (Map.Entry<String, String> entry : values.entrySet()) {
        for (byte[] text : new byte[][] {Native.encode(entry.getKey()), Native.encode(entry.getValue())}) {
          bytes.write(text, 0, text.length);
        }
      }
      return bytes.toByteArray();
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
    return new Model(Native.openPath(Native.encode(path), options.encode()), null);
  }

  public static Model open(int descriptor, long offset, long length) {
    return open(descriptor, offset, length, new Options());
  }

  /** Opens a part of a file, such as an Android asset. The descriptor stays the caller's, and may be closed at once. */
  public static Model open(int descriptor, long offset, long length, Options options) {
    if (offset < 0 || length < 0) {
      throw new IllegalArgumentException("the offset and the length must not be negative");
    }
    return new Model(Native.openDescriptor(descriptor, offset, length, options.encode()), null);
  }

  public static Model open(ByteBuffer file) {
    return open(file, new Options());
  }

  /** Opens the remaining bytes of a direct buffer, which must not change while the model or a session is in use. */
  public static Model open(ByteBuffer file, Options options) {
    Native.requireDirect(file);
    ByteBuffer memory = file.slice();
    return new Model(Native.openBuffer(memory, options.encode()), memory);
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
