package peer.nexmark;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Merges by a key that belongs to one window, and reports when the watermark ends that. */
final class AtWindowEnd<T> extends KeyedProcessFunction<Long, T, T> {
  private final TypeInformation<T> type;
  private final Fold.LongOf<T> end;
  private final Fold.Merge<T> merge;
  private transient ValueState<T> merged;

  AtWindowEnd(TypeInformation<T> type, Fold.LongOf<T> end, Fold.Merge<T> merge) {
    this.type = type;
    this.end = end;
    this.merge = merge;
  }

  @Override
  public void open(OpenContext context) {
    merged = getRuntimeContext().getState(new ValueStateDescriptor<>("merged", type));
  }

  @Override
  public void processElement(T partial, Context context, Collector<T> out) throws Exception {
    T known = merged.value();
    if (known == null) {
      context.timerService().registerEventTimeTimer(end.of(partial) - 1);
    }
    merged.update(known == null ? partial : merge.of(known, partial));
  }

  @Override
  public void onTimer(long time, OnTimerContext context, Collector<T> out) throws Exception {
    out.collect(merged.value());
    merged.clear();
  }
}
