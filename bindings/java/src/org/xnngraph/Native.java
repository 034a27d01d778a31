package org.xnngraph;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The JNI library. Text crosses as UTF-8 bytes, since JNI's own strings are in a modified encoding. */
final class Native {
  static {
    System.loadLibrary("xnngraph_jni");
  }

  private Native() {}

  /** Ends in a null byte. */
  static byte[] encode(String path) {
    if (path.indexOf('\0') >= 0) {
      throw new IllegalArgumentException("a path cannot hold a null character");
    }
    return (path + '\0').getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  static void requireDirect(ByteBuffer buffer) {
    if (!buffer.isDirect()) {
      throw new IllegalArgumentException("the buffer must be direct");
    }
  }

  static native long openPath(byte[] path, byte[] options);

  static native long openDescriptor(int descriptor, long offset, long length, byte[] options);

  static native long openBuffer(ByteBuffer file, byte[] options);

  static native Port[] ports(long model, boolean inputs);

  static native void closeModel(long model);

  static native long createSession(long model, int threads);

  static native void setInput(long session, int index, int dtype, long[] shape, ByteBuffer data);

  static native void run(long session);

  static native long[] outputShape(long session, int index);

  static native void copyOutput(long session, int index, ByteBuffer destination);

  static native void reset(long session);

  static native void closeSession(long session);
}
