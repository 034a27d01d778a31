package org.xnngraph;

/** The part of the JNI library that XNNGRAPH_BUILD_TASKS adds. */
final class NativeTasks {
  static {
    System.loadLibrary("xnngraph_jni");
  }

  private NativeTasks() {}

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

  static native long createEmbedder(long model, int threads);

  static native Embedder.Embeddings embed(long embedder, byte[] joined, long[] sizes);

  static native void closeEmbedder(long embedder);

  /** Is given each segment, with its start and end; or each label, with its score and index. */
  interface Collector {
    void add(byte[] text, double first, double second);
  }

  static native long createTranscriber(long model, int threads);

  /** Either the file or the samples are null. */
  static native Transcriber.Transcript transcribe(long transcriber, byte[] file, float[] samples, int rate, int channels,
      byte[] language, boolean translate, boolean timestamps, Collector segments);

  static native void cancelTranscriber(long transcriber);

  static native void closeTranscriber(long transcriber);

  static native long createClassifier(long model, int threads);

  static native void classify(long classifier, byte[] image, boolean isFile, int width, int height, int top,
      Collector labels);

  static native void closeClassifier(long classifier);
}
