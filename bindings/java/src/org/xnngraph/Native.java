package org.xnngraph;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** The JNI library. Text crosses as UTF-8 bytes, since JNI's own strings are in a modified encoding. */
final class Native {
  static {
    System.loadLibrary("xnngraph_jni");
  }

  private Native() {}

  /** Ends in a null byte. */
  static byte[] encode(String path) {
    if (path.indexOf('\0') >= 0) {
      throw new IllegalArgumentException("a path, a name or an option cannot hold a null character");
    }
    return (path + '\0').getBytes(StandardCharsets.UTF_8);
  }

  /** Names and values in turn, each ending in a null byte. */
  static byte[] encode(List<String> texts) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    for (String text : texts) {
      byte[] encoded = encode(text);
      bytes.write(encoded, 0, encoded.length);
    }
    return bytes.toByteArray();
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  static int requireCount(int count) {
    if (count < 0) {
      throw new IllegalArgumentException("a count must not be negative, but is " + count);
    }
    return count;
  }

  static void requireDirect(ByteBuffer buffer) {
    if (!buffer.isDirect()) {
      throw new IllegalArgumentException("the buffer must be direct");
    }
  }

  static native long openPath(byte[] path, byte[] options);

  static native long openDescriptor(int descriptor, long offset, long length, byte[] options);

  static native long openBuffer(ByteBuffer file, byte[] options);

  /** Null past the last. */
  static native byte[] methodName(long model, int method);

  static native Port[] ports(long model, int method, boolean inputs);

  static native byte[] blob(long model, byte[] name);

  static native void closeModel(long model);

  static native long createSession(long model, int threads, long seed);

  static native void setInput(long session, int index, int dtype, long[] shape, ByteBuffer data);

  static native void select(long session, int method);

  static native void run(long session);

  static native void cancel(long session);

  static native byte[] saveState(long session);

  static native void restoreState(long session, byte[] saved);

  static native long[] outputShape(long session, int index);

  static native void copyOutput(long session, int index, ByteBuffer destination);

  static native void reset(long session);

  static native void closeSession(long session);
}
