package peer.nexmark;

import java.io.Serializable;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;

/**
 * An aggregation in two phases, as SQL's mini-batches have it: partial results are merged before
 * the exchange, and again in keyed state.
 */
final class Fold {
  /** Rows of numbers, which beat tuples since nothing is boxed. */
  static final TypeInformation<long[]> NUMBERS =
      PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO;

  interface LongOf<T> extends Serializable {
    long of(T partial);
  }

  /** It may change and return either argument. */
  interface Merge<T> extends Serializable {
    T of(T left, T right);
  }

  /** One key for two numbers. The odd factor keeps keys apart, and spreads their hash codes. */
  static long pair(long first, long second) {
    long both = (long) Math.toIntExact(first) << 32 | Math.toIntExact(second) & 0xffffffffL;
    return both * 0x9e3779b97f4a7c15L;
  }

  /** Adds up two rows, but for their first fields, which are the key. */
  static Merge<long[]> sumFrom(int first) {
    return (left, right) -> {
      for (int i = first; i < left.length; i++) {
        left[i] += right[i];
      }
      return left;
    };
  }

  /** The first phase alone. */
  static <T> DataStream<T> locally(DataStream<T> partials, LongOf<T> key, Merge<T> merge) {
    return partials.transform("local", partials.getType(), new LocalMerge<>(key, merge));
  }

  /** Each key's result at the end of input. */
  static <T> DataStream<T> atEnd(DataStream<T> partials, LongOf<T> key, Merge<T> merge) {
    return locally(partials, key, merge)
        .keyBy(key::of, Types.LONG)
        .transform("at-end", partials.getType(), new AtEnd<>(partials.getType(), merge));
  }

  /** Each key's result when its window ends. A key must belong to one window. */
  static <T> DataStream<T> atWindowEnd(
      DataStream<T> partials, LongOf<T> key, LongOf<T> end, Merge<T> merge) {
    return locally(partials, key, merge)
        .keyBy(key::of, Types.LONG)
        .process(new AtWindowEnd<>(partials.getType(), end, merge), partials.getType());
  }

  static long windowEnd(long time, long length) {
    return time - Math.floorMod(time, length) + length;
  }
}
