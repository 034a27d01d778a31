package org.xnngraph;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * A dense, row-major array in a direct buffer. The garbage collector owns the memory, so a tensor stays valid after
 * its session has run again or been closed.
 */
public final class Tensor {
  private final DType dtype;
  private final long[] shape;
  private final ByteBuffer data;

  private Tensor(DType dtype, long[] shape, ByteBuffer data) {
    int bytes = byteCount(dtype, shape);
    if (data.remaining() != bytes) {
      throw new IllegalArgumentException(
          dtype + Arrays.toString(shape) + " takes " + bytes + " bytes, not " + data.remaining());
    }
    this.dtype = dtype;
    this.shape = shape.clone();
    this.data = data.slice();
  }

  /** Zeros, to be filled through {@link #data}. One tensor can serve many calls. */
  public static Tensor allocate(DType dtype, long... shape) {
    return new Tensor(dtype, shape, ByteBuffer.allocateDirect(byteCount(dtype, shape)));
  }

  /** Shares the remaining bytes of a direct buffer, which hold the elements in native byte order. */
  public static Tensor wrap(ByteBuffer data, DType dtype, long... shape) {
    Native.requireDirect(data);
    return new Tensor(dtype, shape, data);
  }

  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = withRoomFor(values.length, DType.FLOAT32, shape);
    tensor.data().asFloatBuffer().put(values);
    return tensor;
  }

  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = withRoomFor(values.length, DType.INT64, shape);
    tensor.data().asLongBuffer().put(values);
    return tensor;
  }

  public DType dtype() {
    return dtype;
  }

  public long[] shape() {
    return shape.clone();
  }

  /** A new view of the elements, in native byte order. */
  public ByteBuffer data() {
    return data.duplicate().order(ByteOrder.nativeOrder());
  }

  public float[] toFloatArray() {
    float[] values = new float[elementsOf(DType.FLOAT32)];
    data().asFloatBuffer().get(values);
    return values;
  }

  public long[] toLongArray() {
    long[] values = new long[elementsOf(DType.INT64)];
    data().asLongBuffer().get(values);
    return values;
  }

  boolean canReceive(DType dtype, long[] shape) {
    return this.dtype == dtype && Arrays.equals(this.shape, shape) && !data.isReadOnly();
  }

  private int elementsOf(DType wanted) {
    if (dtype != wanted) {
      throw new IllegalStateException("the tensor holds " + dtype + ", not " + wanted);
    }
    return data.capacity() / dtype.bytes();
  }

  private static Tensor withRoomFor(int elements, DType dtype, long[] shape) {
    return new Tensor(dtype, shape, ByteBuffer.allocateDirect(byteCount(dtype, elements)));
  }

  private static int byteCount(DType dtype, long... shape) {
    long bytes = dtype.bytes();
    for (long size : shape) {
      if (size < 0 || size > Integer.MAX_VALUE || (bytes *= size) > Integer.MAX_VALUE) {
        throw new IllegalArgumentException("no buffer can hold the shape " + Arrays.toString(shape));
      }
    }
    return (int) bytes;
  }
}
