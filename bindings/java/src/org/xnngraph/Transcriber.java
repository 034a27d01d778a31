package org.xnngraph;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/** Turns speech into text. Calls from several threads take turns, but any may {@link #cancel}. */
public final class Transcriber implements AutoCloseable {
  public static final class Options {
    private String language = "";
    private boolean translate;
    private boolean timestamps;
    private Consumer<Segment> onSegment = segment -> {};

    /** A code such as "de". By default it is detected. */
    public Options language(String code) {
      language = code;
      return this;
    }

    /** Into English. */
    public Options translate(boolean on) {
      translate = on;
      return this;
    }

    /** Cuts even 30 seconds or less into segments, which may change the words a little. */
    public Options timestamps(boolean on) {
      timestamps = on;
      return this;
    }

    /** Is given each segment as it is recognized, on the caller's thread. */
    public Options onSegment(Consumer<Segment> listener) {
      onSegment = listener;
      return this;
    }
  }

  public static final class Segment {
    public final double startSeconds;
    public final double endSeconds;
    public final String text;

    private Segment(double start, double end, String text) {
      startSeconds = start;
      endSeconds = end;
      this.text = text;
    }
  }

  public static final class Transcript {
    public final String text;
    public final List<Segment> segments = new ArrayList<>();
    /** Empty if the model has no choice. */
    public final String language;
    public final double audioSeconds;
    public final double computeSeconds;

    // Called from native code.
    Transcript(byte[] text, byte[] language, double audio, double compute) {
      this.text = Native.decode(text);
      this.language = Native.decode(language);
      audioSeconds = audio;
      computeSeconds = compute;
    }
  }

  private final Task task;

  public Transcriber(Model model) {
    this(model, 0);
  }

  /** The model may be closed afterwards. With 0 threads, there is one for each performance core. */
  public Transcriber(Model model, int threads) {
    task = new Task(model, held -> NativeTasks.createTranscriber(held, Native.requireCount(threads)), NativeTasks::closeTranscriber);
  }

  /** Takes the contents of a WAV, FLAC or MP3 file. */
  public Transcript transcribe(byte[] file, Options options) {
    return run(Objects.requireNonNull(file), null, 0, 0, options);
  }

  /** Takes samples from -1 to 1, those of the channels in turn. */
  public Transcript transcribe(float[] samples, int rate, int channels, Options options) {
    return run(null, Objects.requireNonNull(samples), Native.requireCount(rate), Native.requireCount(channels), options);
  }

  /** From any thread, or from the listener: the transcription in progress throws, with the code CANCELLED. */
  public void cancel() {
    task.interrupt(NativeTasks::cancelTranscriber);
  }

  private Transcript run(byte[] file, float[] samples, int rate, int channels, Options options) {
    List<Segment> segments = new ArrayList<>();
    NativeTasks.Collector collector = (text, start, end) -> {
      segments.add(new Segment(start, end, Native.decode(text)));
      options.onSegment.accept(segments.get(segments.size() - 1));
    };
    byte[] language = options.language.getBytes(StandardCharsets.UTF_8);
    Transcript transcript = task.call(handle ->
        NativeTasks.transcribe(handle, file, samples, rate, channels, language, options.translate, options.timestamps, collector));
    transcript.segments.addAll(segments);
    return transcript;
  }

  @Override
  public void close() {
    task.close();
  }
}
