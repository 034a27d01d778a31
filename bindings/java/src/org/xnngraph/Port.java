package org.xnngraph;

/** An input or output of a model. */
public final class Port {
  /** The largest size of an axis that has no upper bound. */
  public static final long UNBOUNDED = Long.MAX_VALUE;

  private final String name;
  private final String role;
  private final DType dtype;
  private final long[] minShape;
  private final long[] maxShape;
  private final float scale;
  private final int zeroPoint;

  // Called from native code.
  Port(byte[] name, byte[] role, int dtype, long[] minShape, long[] maxShape, float scale, int zeroPoint) {
    this.name = Native.decode(name);
    this.role = Native.decode(role);
    this.dtype = DType.values()[dtype];
    this.minShape = minShape;
    this.maxShape = maxShape;
    this.scale = scale;
    this.zeroPoint = zeroPoint;
  }

  public String name() {
    return name;
  }

  /** What it means to a task, such as "token_ids"; or empty. */
  public String role() {
    return role;
  }

  public DType dtype() {
    return dtype;
  }

  /** The smallest size of each axis. It equals the largest for a fixed axis. */
  public long[] minShape() {
    return minShape.clone();
  }

  public long[] maxShape() {
    return maxShape.clone();
  }

  /** If so, a value stands for {@code (value - zeroPoint()) * scale()}. */
  public boolean isQuantized() {
    return scale != 0;
  }

  public float scale() {
    return scale;
  }

  public int zeroPoint() {
    return zeroPoint;
  }
}
