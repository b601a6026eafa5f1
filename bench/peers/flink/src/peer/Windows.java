package peer;

import java.time.Instant;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.flink.util.TimeUtils;

/** A count and a sum per user and window, aggregated incrementally. */
final class Windows {
  static DataStream<String> rows(StreamExecutionEnvironment env, Map<String, String> flags) {
    WindowAssigner<Object, TimeWindow> windows =
        flags.containsKey("--tumble")
            ? TumblingEventTimeWindows.of(TimeUtils.parseDuration(flags.get("--tumble")))
            : SlidingEventTimeWindows.of(
                TimeUtils.parseDuration(flags.get("--length")),
                TimeUtils.parseDuration(flags.get("--slide")));
    return ByUser.amounts(Events.read(env, flags.get("--input")))
        .window(windows)
        .aggregate(new CountAndSum(), new Report());
  }

  private static final class CountAndSum
      implements AggregateFunction<Tuple2<String, Long>, long[], long[]> {
    @Override
    public long[] createAccumulator() {
      return new long[2];
    }

    @Override
    public long[] add(Tuple2<String, Long> event, long[] total) {
      total[0]++;
      total[1] += event.f1;
      return total;
    }

    @Override
    public long[] getResult(long[] total) {
      return total;
    }

    @Override
    public long[] merge(long[] left, long[] right) {
      return new long[] {left[0] + right[0], left[1] + right[1]};
    }
  }

  private static final class Report implements WindowFunction<long[], String, String, TimeWindow> {
    // Windows fire in order, so one formatting of the times serves every user.
    private transient TimeWindow formatted;
    private transient String times;

    @Override
    public void apply(
        String user, TimeWindow window, Iterable<long[]> total, Collector<String> out) {
      if (!window.equals(formatted)) {
        formatted = window;
        Instant start = Instant.ofEpochMilli(window.getStart());
        Instant end = Instant.ofEpochMilli(window.getEnd());
        times = ",\"start\":\"" + start + "\",\"end\":\"" + end + '"';
      }
      out.collect(Results.closeWithTotal(Results.row(user).append(times), total.iterator().next()));
    }
  }
}
