package peer;

import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.util.Collector;

/** Pairs of one user's events where the right one is 0 to 10 seconds after the left, inclusive. */
final class IntervalJoin
    extends ProcessJoinFunction<Tuple2<String, Long>, Tuple2<String, Long>, String> {
  static DataStream<String> rows(StreamExecutionEnvironment env, Map<String, String> flags) {
    return ByUser.ids(Events.read(env, flags.get("--input")))
        .intervalJoin(ByUser.ids(Events.read(env, flags.get("--right"))))
        .between(Duration.ZERO, Duration.ofSeconds(10))
        .process(new IntervalJoin());
  }

  @Override
  public void processElement(
      Tuple2<String, Long> left,
      Tuple2<String, Long> right,
      Context context,
      Collector<String> out) {
    StringBuilder row = Results.row(left.f0).append(",\"left\":").append(left.f1.longValue());
    out.collect(row.append(",\"right\":").append(right.f1.longValue()).append('}').toString());
  }
}
