package peer.nexmark;

import java.util.HashMap;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Merges partial results by key, and passes them on ahead of each watermark and checkpoint. */
final class LocalMerge<T> extends AbstractStreamOperator<T>
    implements OneInputStreamOperator<T, T>, BoundedOneInput {
  private static final int MOST_KEYS = 5_000;

  private final Fold.LongOf<T> key;
  private final Fold.Merge<T> merge;
  private final HashMap<Long, T> partials = new HashMap<>();

  LocalMerge(Fold.LongOf<T> key, Fold.Merge<T> merge) {
    this.key = key;
    this.merge = merge;
  }

  @Override
  public void processElement(StreamRecord<T> record) {
    partials.merge(key.of(record.getValue()), record.getValue(), merge::of);
    if (partials.size() >= MOST_KEYS) {
      flush();
    }
  }

  @Override
  public void processWatermark(Watermark watermark) throws Exception {
    flush();
    super.processWatermark(watermark);
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    flush();
  }

  @Override
  public void endInput() {
    flush();
  }

  private void flush() {
    StreamRecord<T> record = new StreamRecord<>(null);
    partials.values().forEach(partial -> output.collect(record.replace(partial)));
    partials.clear();
  }
}
