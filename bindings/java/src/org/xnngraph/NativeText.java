package org.xnngraph;

/** The part of the JNI library that XNNGRAPH_BUILD_TEXT adds. */
final class NativeText {
  static {
    System.loadLibrary("xnngraph_jni");
  }

  private NativeText() {}

  static native long createGenerator(long model, int threads);

  static native void start(long generator, int kind, byte[] prompt, byte[] options);

  /** Null at the end. */
  static native byte[] next(long generator);

  static native Answer answer(long generator);

  static native void cancel(long generator);

  static native byte[] conversation(long generator);

  static native void setConversation(long generator, byte[] json);

  static native byte[] save(long generator);

  static native void restore(long generator, byte[] saved);

  static native void closeGenerator(long generator);
}
