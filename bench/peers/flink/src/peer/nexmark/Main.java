package peer.nexmark;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import peer.Cluster;
import peer.Events;
import peer.Results;

/**
 * Runs one query several times on one in-process cluster, so that the timed runs are warm.
 *
 * <p>After a warm-up on the whole input, it times the query on the one event of {@code --first},
 * and then {@code --runs} times on the input. Run N writes {@code OUTPUT/N/results}, and then adds
 * its seconds, less those of the one event, to {@code OUTPUT/seconds}. No further run follows one
 * that took over {@code --lost-after} seconds.
 */
public final class Main {
  private static final int STARTUP_RUNS = 5;

  record Query(int number, boolean inSql) {}

  public static void main(String[] args) {
    try {
      measure(Cluster.flags(args, 0));
    } catch (Exception failure) {
      failure.printStackTrace();
      // The cluster's threads would keep the process alive.
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  private static void measure(Map<String, String> flags) throws Exception {
    Configuration config = Cluster.configure(flags);
    MiniCluster cluster = start(config, Integer.parseInt(flags.get("--workers")));
    Query query = new Query(Integer.parseInt(flags.get("--query")), "sql".equals(flags.get("--api")));
    Path output = Path.of(flags.get("--output"));
    Path input = Path.of(flags.get("--input"));
    if (query.inSql()) {
      input = Sql.dealt(input, output.resolve("input"));
    }
    double lostAfter = Double.parseDouble(flags.getOrDefault("--lost-after", "Infinity"));

    run(cluster, config, query, input, output.resolve("warm-up"));
    Path first = Path.of(flags.get("--first"));
    // Flink often declines so short a job's last checkpoint, and then idles until the next.
    double startup = Double.POSITIVE_INFINITY;
    for (int n = 0; n < STARTUP_RUNS; n++) {
      startup = Math.min(startup, run(cluster, config, query, first, output.resolve("first" + n)));
    }
    double seconds = 0;
    for (int n = 0; n < Integer.parseInt(flags.get("--runs")) && seconds <= lostAfter; n++) {
      // The last run's state is garbage, and no part of this one's work.
      System.gc();
      seconds = run(cluster, config, query, input, output.resolve("" + n)) - startup;
      Files.writeString(
          output.resolve("seconds"),
          seconds + "\n",
          StandardOpenOption.CREATE,
          StandardOpenOption.APPEND);
    }
  }

  static MiniCluster start(Configuration config, int slots) throws Exception {
    MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setNumSlotsPerTaskManager(slots)
                .build());
    cluster.start();
    return cluster;
  }

  /** The seconds from the job's start on the cluster to its last commit. */
  static double run(MiniCluster cluster, Configuration config, Query query, Path input, Path output)
      throws Exception {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
    if (query.inSql()) {
      Sql.describe(env, query.number(), input, output.resolve("results"));
    } else {
      DataStream<Event> events =
          Events.read(
              env, input.toString(), new EventFormat(), Duration.ofSeconds(4), (it, none) -> it.time());
      rows(query.number(), events).sinkTo(Results.sink(output.toString()));
    }
    long millis = cluster.executeJobBlocking(env.getStreamGraph().getJobGraph()).getNetRuntime();
    if (query.inSql()) {
      Sql.addSuffixes(output.resolve("results"));
    }
    return millis / 1e3;
  }

  private static DataStream<String> rows(int query, DataStream<Event> events) {
    return switch (query) {
      case 0 -> Selections.q0(events);
      case 1 -> Selections.q1(events);
      case 2 -> Selections.q2(events);
      case 3 -> Joins.q3(events);
      case 4 -> Winners.q4(events);
      case 5 -> HotItems.q5(events);
      case 7 -> Tumbling.q7(events);
      case 8 -> Tumbling.q8(events);
      case 9 -> Winners.q9(events);
      case 11 -> Sessions.q11(events);
      case 15 -> Reports.q15(events);
      case 17 -> Reports.q17(events);
      case 18 -> Rankings.q18(events);
      case 19 -> Rankings.q19(events);
      case 20 -> Joins.q20(events);
      default -> throw new IllegalArgumentException("no query " + query);
    };
  }
}
