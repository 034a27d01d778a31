package org.xnngraph;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Labels images, best first. Calls from several threads take turns. */
public final class Classifier implements AutoCloseable {
  public static final class Label {
    public final String name;
    public final float score;
    /** Among the model's classes. */
    public final int index;

    private Label(String name, float score, int index) {
      this.name = name;
      this.score = score;
      this.index = index;
    }
  }

  private final Task task;

  public Classifier(Model model) {
    this(model, 0);
  }

  /** The model may be closed afterwards. With 0 threads, there is one for each performance core. */
  public Classifier(Model model, int threads) {
    task = new Task(model, held -> NativeTasks.createClassifier(held, Native.requireCount(threads)), NativeTasks::closeClassifier);
  }

  /** Takes the contents of a JPEG or PNG file. */
  public List<Label> classify(byte[] file, int top) {
    return run(file, true, 0, 0, top);
  }

  /** Takes rows from the top, with no gaps. A pixel has 1 to 4 bytes: grey, grey and alpha, RGB or RGBA. */
  public List<Label> classify(byte[] pixels, int width, int height, int top) {
    return run(pixels, false, Native.requireCount(width), Native.requireCount(height), top);
  }

  private List<Label> run(byte[] image, boolean isFile, int width, int height, int top) {
    List<Label> labels = new ArrayList<>();
    task.run(handle -> NativeTasks.classify(handle, Objects.requireNonNull(image), isFile, width, height,
        Native.requireCount(top), (name, score, index) -> labels.add(new Label(Native.decode(name), (float) score, (int) index))));
    return labels;
  }

  @Override
  public void close() {
    task.close();
  }
}
