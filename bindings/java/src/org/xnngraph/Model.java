package org.xnngraph;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** A .xnng file and its packed weights, which all its sessions share. Any thread may use it. */
public final class Model implements AutoCloseable {
  /** How a model is opened. */
  public static final class Options {
    private final List<String> texts = new ArrayList<>();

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
      texts.add(name);
      texts.add(value);
      return this;
    }
  }

  private long handle;
  private final List<Method> methods = new ArrayList<>();

  // Native code reads a model that was opened from memory in place, so this must stay reachable.
  @SuppressWarnings("unused")
  private final ByteBuffer memory;

  private Model(long handle, ByteBuffer memory) {
    this.handle = handle;
    this.memory = memory;
    for (byte[] name; (name = Native.methodName(handle, methods.size())) != null; ) {
      methods.add(new Method(handle, methods.size(), Native.decode(name)));
    }
  }

  public static Model open(String path) {
    return open(path, new Options());
  }

  public static Model open(String path, Options options) {
    return new Model(Native.openPath(Native.encode(path), Native.encode(options.texts)), null);
  }

  public static Model open(int descriptor, long offset, long length) {
    return open(descriptor, offset, length, new Options());
  }

  /** Opens a part of a file, such as an Android asset. The descriptor stays the caller's, and may be closed at once. */
  public static Model open(int descriptor, long offset, long length, Options options) {
    if (offset < 0 || length < 0) {
      throw new IllegalArgumentException("the offset and the length must not be negative");
    }
    return new Model(Native.openDescriptor(descriptor, offset, length, Native.encode(options.texts)), null);
  }

  public static Model open(ByteBuffer file) {
    return open(file, new Options());
  }

  /** Opens the remaining bytes of a direct buffer, which must not change while the model or a session is in use. */
  public static Model open(ByteBuffer file, Options options) {
    Native.requireDirect(file);
    ByteBuffer memory = file.slice();
    return new Model(Native.openBuffer(memory, Native.encode(options.texts)), memory);
  }

  public List<Method> methods() {
    return Collections.unmodifiableList(methods);
  }

  /** Bytes that travel with the model, such as its tokenizer. */
  public synchronized byte[] blob(String name) {
    return Native.blob(handle(), Native.encode(name));
  }

  /** Of the first method, which in most models is the only one. */
  public List<Port> inputs() {
    return methods.get(0).inputs();
  }

  public List<Port> outputs() {
    return methods.get(0).outputs();
  }

  /** A session with one thread for each performance core that the process may use. */
  public Session newSession() {
    return newSession(0);
  }

  /** A session with this many threads, or with 0 as {@link #newSession()}. */
  public Session newSession(int threads) {
    return newSession(threads, 0);
  }

  /** The same, with a seed for the model's random operators. */
  public synchronized Session newSession(int threads, long seed) {
    return new Session(this, Native.createSession(handle(), Native.requireCount(threads), seed));
  }

  /** The caller holds this object's lock for as long as it uses the result. */
  long handle() {
    if (handle == 0) {
      throw new IllegalStateException("the model is closed");
    }
    return handle;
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
