package org.xnngraph;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * A language model with its cache and a conversation. A prompt costs only the tokens that the cache lacks. Calls from
 * several threads take turns, but any may {@link #cancel}.
 */
public final class Generator implements AutoCloseable {
  /** Only in a raw prompt is text that spells a control token read as one. In the order of the C API. */
  public enum Prompt {
    /** A user's message, which starts a new conversation. Without a chat template, text to continue. */
    USER,
    /** A user's next message. The oldest turns are dropped if the context is too full. */
    TURN,
    /** A whole conversation, in JSON. */
    MESSAGES,
    /** Text to continue, with no template. */
    RAW
  }

  /** What is not set follows the model's generation config. */
  public static final class Options {
    private final List<String> texts = new ArrayList<>();

    public Options maxTokens(int count) {
      return add("max_tokens", count);
    }

    /** 0 takes the likeliest token. */
    public Options temperature(double temperature) {
      return add("temperature", temperature);
    }

    public Options topK(int count) {
      return add("top_k", count);
    }

    public Options topP(double share) {
      return add("top_p", share);
    }

    public Options minP(double share) {
      return add("min_p", share);
    }

    public Options repetitionPenalty(double penalty) {
      return add("repetition_penalty", penalty);
    }

    public Options seed(long seed) {
      return add("seed", seed);
    }

    /** Ends the answer before this text. There may be several. */
    public Options stop(String text) {
      return add("stop", text);
    }

    public Options jsonSchema(String schema) {
      return add("json_schema", schema);
    }

    public Options noSpeculation(boolean none) {
      return add("no_speculation", none ? "on" : "");
    }

    /** A number crosses as its bits, which no locale can misread. */
    private Options add(String name, double value) {
      return add(name, Long.toString(Double.doubleToLongBits(value)));
    }

    private Options add(String name, String value) {
      texts.add(name);
      texts.add(value);
      return this;
    }
  }

  private final Task task;

  public Generator(Model model) {
    this(model, 0);
  }

  /** The model may be closed afterwards. With 0 threads, there is one for each performance core. */
  public Generator(Model model, int threads) {
    task = new Task(model, held -> NativeTasks.createGenerator(held, Native.requireCount(threads)), NativeTasks::closeGenerator);
  }

  /** Answers the conversation's next message. `stream` is given the text as it comes, and may be null. */
  public Answer chat(String message, Consumer<String> stream) {
    return generate(Prompt.TURN, message, new Options(), stream);
  }

  public Answer generate(Prompt kind, String prompt, Options options, Consumer<String> stream) {
    return task.call(handle -> {
      NativeTasks.start(handle, kind.ordinal(), prompt.getBytes(StandardCharsets.UTF_8), Native.encode(options.texts));
      for (byte[] piece; (piece = NativeTasks.next(handle)) != null; ) {
        if (stream != null) {
          stream.accept(Native.decode(piece));
        }
      }
      return NativeTasks.answer(handle);
    });
  }

  /** From any thread, or from the stream: ends the answer in progress. */
  public void cancel() {
    task.interrupt(NativeTasks::cancel);
  }

  /** A JSON object with "messages". */
  public String conversation() {
    return Native.decode(task.call(NativeTasks::conversation));
  }

  /** A JSON array of messages; or an object with that as "messages", and more for the template, such as "tools". */
  public void setConversation(String json) {
    task.run(handle -> NativeTasks.setConversation(handle, json.getBytes(StandardCharsets.UTF_8)));
  }

  /** The conversation with its cache. Only the same model file can restore it. */
  public byte[] save() {
    return task.call(NativeTasks::save);
  }

  public void restore(byte[] saved) {
    task.run(handle -> NativeTasks.restore(handle, java.util.Objects.requireNonNull(saved)));
  }

  /** Waits for an answer in progress. Closing twice is harmless. */
  @Override
  public void close() {
    task.close();
  }
}
