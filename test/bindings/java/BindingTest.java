import java.io.FileDescriptor;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.xnngraph.Answer;
import org.xnngraph.Classifier;
import org.xnngraph.DType;
import org.xnngraph.Embedder;
import org.xnngraph.Generator;
import org.xnngraph.Model;
import org.xnngraph.Port;
import org.xnngraph.Session;
import org.xnngraph.Tensor;
import org.xnngraph.Transcriber;
import org.xnngraph.XnnGraphException;

/** Takes a folder of raw calls of the test decoder, as test/raw_calls.py writes it, and a language model. */
public final class BindingTest {
  private static final Tensor[] PROMPT = {Tensor.of(new long[] {3, 1, 4}, 1, 3), Tensor.of(new long[] {0, 1, 2}, 3)};
  private static final Tensor[] STEP = {Tensor.of(new long[] {5}, 1, 1), Tensor.of(new long[] {3}, 1)};

  private static Path folder;
  private static Path file;

  public static void main(String[] arguments) throws Exception {
    folder = Path.of(arguments[0]);
    file = folder.resolve("model.xnng");
    describesItsPorts();
    carriesStateUntilReset();
    reusesOutputs();
    opensAnAssetAtAnOddOffset();
    opensABuffer();
    reportsErrorsInFull();
    survivesUseAfterClose();
    savesItsState();
    streamsAConversation(arguments[1]);
    runsTheOtherTasks(arguments[2]);
    System.out.println("Java: 10 tests pass");
  }

  static void describesItsPorts() {
    try (Model model = Model.open(file.toString())) {
      Port ids = model.inputs().get(0);
      check(ids.name().equals("input_ids") && ids.dtype() == DType.INT64 && !ids.isQuantized());
      check(ids.minShape()[0] == 1 && Arrays.equals(ids.maxShape(), new long[] {1, 16}));
      check(model.outputs().size() == 1 && model.outputs().get(0).dtype() == DType.FLOAT32);
    }
  }

  static void carriesStateUntilReset() throws Exception {
    Model.Options cached = new Model.Options().cacheFolder(folder.resolve("cache").toString());
    try (Model model = Model.open(file.toString(), cached); Session session = model.newSession(2)) {
      Tensor[] first = session.run(PROMPT);
      expectCall(1, session.run(STEP));
      expectCall(0, first);
      session.reset();
      expectCall(0, session.run(PROMPT));
    }
  }

  static void reusesOutputs() throws Exception {
    try (Model model = Model.open(file.toString()); Session session = model.newSession(1)) {
      Tensor[] outputs = {Tensor.allocate(DType.FLOAT32, 3)};
      expectCall(0, session.runInto(outputs, PROMPT));
      Tensor kept = outputs[0];
      check(session.runInto(outputs, STEP) == outputs && outputs[0] == kept);
      expectCall(1, outputs);
      session.reset();
      outputs[0] = Tensor.wrap(kept.data().asReadOnlyBuffer(), DType.FLOAT32, kept.shape());
      expectCall(0, session.runInto(outputs, PROMPT));
      expectCall(1, new Tensor[] {kept});
      expectThrow(IllegalArgumentException.class, "gives 1 outputs", () -> session.runInto(new Tensor[2], PROMPT));
    }
  }

  static void opensAnAssetAtAnOddOffset() throws Exception {
    byte[] bytes = Files.readAllBytes(file);
    Model model;
    try (RandomAccessFile apk = new RandomAccessFile(folder.resolve("app.apk").toFile(), "rw")) {
      apk.write(new byte[4099]);
      apk.write(bytes);
      apk.write(new byte[7]);
      // Android has ParcelFileDescriptor.getFd() for this.
      Field descriptor = FileDescriptor.class.getDeclaredField("fd");
      descriptor.setAccessible(true);
      model = Model.open(descriptor.getInt(apk.getFD()), 4099, bytes.length);
    }
    expectPrompt(model);
  }

  static void opensABuffer() throws Exception {
    byte[] bytes = Files.readAllBytes(file);
    Model model = Model.open(ByteBuffer.allocateDirect(bytes.length + 3).position(3).put(bytes).position(3));
    System.gc();
    expectPrompt(model);
    expectThrow(IllegalArgumentException.class, "direct", () -> Model.open(ByteBuffer.wrap(bytes)));
  }

  static void reportsErrorsInFull() throws Exception {
    String missing = "/missing/\uD83E\uDD16.xnng";
    check(expectThrow(XnnGraphException.class, missing, () -> Model.open(missing)).code() == XnnGraphException.Code.IO);
    try (Model model = Model.open(file.toString()); Session session = model.newSession()) {
      expectThrow(IllegalArgumentException.class, "takes 2 inputs", () -> session.run(PROMPT[0]));
      expectThrow(XnnGraphException.class, "input_ids", () -> session.run(Tensor.of(new float[1], 1, 1), STEP[1]));
      expectThrow(XnnGraphException.class, "cache_position", () -> session.run(PROMPT[0], STEP[1]));
      expectCall(0, session.run(PROMPT));
    }
    expectThrow(IllegalArgumentException.class, "takes 12 bytes", () -> Tensor.of(new float[2], 3));
    expectThrow(IllegalArgumentException.class, "no buffer", () -> Tensor.allocate(DType.INT8, 1L << 32, 1L << 32));
  }

  static void survivesUseAfterClose() throws Exception {
    Model model = Model.open(file.toString());
    Session session = model.newSession();
    model.close();
    model.close();
    expectThrow(IllegalStateException.class, "closed", model::newSession);
    Tensor[] outputs = session.run(PROMPT);

    CompletableFuture<?> runner = CompletableFuture.runAsync(() -> expectThrow(IllegalStateException.class, "closed", () -> {
      while (true) {
        session.run(PROMPT);
      }
    }));
    session.close();
    session.close();
    runner.join();
    expectCall(0, outputs);
  }

  static void savesItsState() throws Exception {
    try (Model model = Model.open(file.toString()); Session first = model.newSession(); Session second = model.newSession()) {
      first.call(model.methods().get(0).name(), PROMPT);
      second.restoreState(first.saveState());
      second.cancel();
      expectCall(1, second.run(STEP));
      expectThrow(XnnGraphException.class, "not a saved state", () -> second.restoreState(new byte[0]));
    }
  }

  static void streamsAConversation(String path) {
    try (Model model = Model.open(path); Generator generator = new Generator(model); Generator resumed = new Generator(model, 1)) {
      check(model.inputs().get(0).role().equals("token_ids") && model.blob("task.json")[0] == '{');
      Generator.Options options = new Generator.Options().maxTokens(6).temperature(0.5).seed(3);
      StringBuilder streamed = new StringBuilder();
      Answer answer = generator.generate(Generator.Prompt.TURN, "Hi", options, streamed::append);
      check(answer.tokens.length == 6 && answer.stop.equals("max_tokens") && answer.text.contentEquals(streamed));
      resumed.restore(generator.save());
      Answer next = resumed.chat("More", piece -> resumed.cancel());
      check(next.stop.equals("cancelled") && next.reusedTokens > answer.promptTokens && resumed.conversation().contains("More"));
      expectThrow(IllegalStateException.class, "callback", () -> generator.chat("More", piece -> generator.close()));
      expectThrow(XnnGraphException.class, "top_p", () -> generator.generate(Generator.Prompt.RAW, "a", options.topP(2), null));
    }
  }

  static void runsTheOtherTasks(String fixtures) throws Exception {
    String answers = Files.readString(Path.of(fixtures, "answers.json"));
    byte[] sound = Files.readAllBytes(Path.of(fixtures, "sound.flac"));
    try (Model model = Model.open(fixtures + "/ctc.xnng"); Transcriber transcriber = new Transcriber(model)) {
      StringBuilder heard = new StringBuilder();
      Transcriber.Options options = new Transcriber.Options().onSegment(segment -> heard.append(segment.text));
      Transcriber.Transcript transcript = transcriber.transcribe(sound, options);
      check(answers.contains("\"ctc\": \"" + heard + '"') && transcript.text.equals(transcript.segments.get(0).text));
      check(transcriber.transcribe(new float[16000], 4000, 2, options).audioSeconds == 2);
      expectThrow(IllegalStateException.class, "callback", () -> transcriber.transcribe(sound, options.onSegment(segment -> transcriber.close())));
      expectThrow(XnnGraphException.class, "made to transcribe", () -> new Embedder(model));
    }
    try (Model model = Model.open(fixtures + "/embedder.xnng"); Embedder embedder = new Embedder(model)) {
      Embedder.Embeddings made = embedder.embed("Hi", "One that is far too long", "Hi");
      check(made.vectors[0].length == 6 && Math.abs(made.vectors[0][5] - made.vectors[2][5]) < 1e-5 && made.vectors[0][0] != made.vectors[1][0]);
      check(!made.truncated[0] && made.truncated[1]);
    }
    try (Model model = Model.open(fixtures + "/classifier.xnng"); Classifier classifier = new Classifier(model)) {
      Classifier.Label best = classifier.classify(Files.readAllBytes(Path.of(fixtures, "grey.png")), 1).get(0);
      check(answers.contains("\"grey.png\": [{\"label\": \"" + best.name) && best.index == best.name.charAt(0) - 'a');
      check(classifier.classify(new byte[24], 2, 3, 100).size() == 6);
    }
  }

  private static void expectPrompt(Model model) throws Exception {
    try (model; Session session = model.newSession(1)) {
      expectCall(0, session.run(PROMPT));
    }
  }

  private static void expectCall(int call, Tensor[] outputs) throws Exception {
    Tensor want = Tensor.allocate(DType.FLOAT32, 1, 12);
    want.data().put(Files.readAllBytes(folder.resolve("want" + call + "_0")));
    check(outputs.length == 1 && Arrays.equals(outputs[0].shape(), want.shape()));
    check(Arrays.equals(outputs[0].toFloatArray(), want.toFloatArray()));
  }

  private static <T extends RuntimeException> T expectThrow(Class<T> type, String text, Runnable work) {
    try {
      work.run();
    } catch (RuntimeException error) {
      if (type.isInstance(error) && error.getMessage().contains(text)) {
        return type.cast(error);
      }
      throw error;
    }
    throw new AssertionError("nothing was thrown; expected " + text);
  }

  private static void check(boolean condition) {
    if (!condition) {
      throw new AssertionError();
    }
  }
}
