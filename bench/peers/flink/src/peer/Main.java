package peer;

import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs one job on an in-process cluster: {@code Main JOB --flag value ...}. */
public final class Main {
  public static void main(String[] args) throws Exception {
    Map<String, String> flags = Cluster.flags(args, 1);
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.getExecutionEnvironment(Cluster.configure(flags));
    DataStream<String> rows =
        switch (args[0]) {
          case "totals" -> Totals.rows(env, flags);
          case "windows" -> Windows.rows(env, flags);
          case "interval_join" -> IntervalJoin.rows(env, flags);
          default ->
              throw new IllegalArgumentException(
                  "no job " + args[0] + ": choose totals, windows or interval_join");
        };
    rows.sinkTo(Results.sink(flags.get("--output")));
    env.execute(args[0]);
    // The output is committed. The cluster's shutdown is no part of the work.
    Runtime.getRuntime().halt(0);
  }
}
