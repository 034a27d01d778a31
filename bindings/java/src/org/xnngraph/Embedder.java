package org.xnngraph;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;

/** Turns texts into vectors. Calls from several threads take turns. */
public final class Embedder implements AutoCloseable {
  public static final class Embeddings {
    public final float[][] vectors;
    /** For each text, whether its end was left out because it is longer than the model reads. */
    public final boolean[] truncated;

    // Called from native code.
    Embeddings(byte[] values, byte[] flags, int dimensions) {
      FloatBuffer floats = ByteBuffer.wrap(values).order(ByteOrder.nativeOrder()).asFloatBuffer();
      vectors = new float[flags.length][dimensions];
      truncated = new boolean[flags.length];
      for (int i = 0; i < flags.length; i++) {
        floats.get(vectors[i]);
        truncated[i] = flags[i] != 0;
      }
    }
  }

  private final Task task;

  public Embedder(Model model) {
    this(model, 0);
  }

  /** The model may be closed afterwards. With 0 threads, there is one for each performance core. */
  public Embedder(Model model, int threads) {
    task = new Task(model, held -> NativeTasks.createEmbedder(held, Native.requireCount(threads)), NativeTasks::closeEmbedder);
  }

  /** Many texts in one call are faster than one by one. */
  public Embeddings embed(String... texts) {
    ByteArrayOutputStream joined = new ByteArrayOutputStream();
    long[] sizes = new long[texts.length];
    for (int i = 0; i < texts.length; i++) {
      byte[] bytes = texts[i].getBytes(StandardCharsets.UTF_8);
      joined.write(bytes, 0, bytes.length);
      sizes[i] = bytes.length;
    }
    return task.call(handle -> NativeTasks.embed(handle, joined.toByteArray(), sizes));
  }

  @Override
  public void close() {
    task.close();
  }
}
