package org.xnngraph;

/** What a {@link Generator} answered. */
public final class Answer {
  public final String text;
  /** The new ones, without the one that ends the text. */
  public final long[] tokens;
  public final long promptTokens;
  /** Of the prompt's, those that the cache held. */
  public final long reusedTokens;
  public final long droppedMessages;
  /** "end", "stop_string", "max_tokens", "context_full" or "cancelled". */
  public final String stop;
  public final double prefillTokensPerSecond;
  public final double decodeTokensPerSecond;

  // Called from native code.
  Answer(byte[] text, long[] tokens, long prompt, long reused, long dropped, byte[] stop, double prefill, double decode) {
    this.text = Native.decode(text);
    this.tokens = tokens;
    promptTokens = prompt;
    reusedTokens = reused;
    droppedMessages = dropped;
    this.stop = Native.decode(stop);
    prefillTokensPerSecond = prefill;
    decodeTokensPerSecond = decode;
  }

  @Override
  public String toString() {
    return text;
  }
}
