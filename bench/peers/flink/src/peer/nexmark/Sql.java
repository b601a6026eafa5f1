package peer.nexmark;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** The queries whose rows never change once written, in Flink's SQL from source to sink. */
final class Sql {
  private static final String EVENTS =
      """
      CREATE TABLE events (
        person ROW<id BIGINT, name STRING, email_address STRING, credit_card STRING, city STRING,
          state STRING, date_time TIMESTAMP_LTZ(3), extra STRING>,
        auction ROW<id BIGINT, item_name STRING, description STRING, initial_bid BIGINT,
          reserve BIGINT, date_time TIMESTAMP_LTZ(3), expires TIMESTAMP_LTZ(3), seller BIGINT,
          category BIGINT, extra STRING>,
        bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
          date_time TIMESTAMP_LTZ(3), extra STRING>,
        moment AS COALESCE(bid.date_time, auction.date_time, person.date_time),
        WATERMARK FOR moment AS moment - INTERVAL '4' SECOND
      ) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'json',
        'json.timestamp-format.standard' = 'ISO-8601')
      """;

  static void describe(StreamExecutionEnvironment env, int query, Path input, Path results) {
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    tables.getConfig().set("table.local-time-zone", "UTC");
    tables.getConfig().set("table.optimizer.agg-phase-strategy", "TWO_PHASE");
    tables.executeSql(EVENTS.formatted(input.toString().replace("'", "''")));
    for (String kind : new String[] {"person", "auction", "bid"}) {
      String view = "CREATE VIEW %1$ss AS SELECT e.%1$s.*, moment FROM events e WHERE e.%1$s IS NOT NULL";
      tables.executeSql(view.formatted(kind));
    }
    Table rows = tables.sqlQuery(text(query));
    TableDescriptor sink =
        TableDescriptor.forConnector("filesystem")
            .schema(
                Schema.newBuilder()
                    .fromRowDataType(rows.getResolvedSchema().toSinkRowDataType())
                    .build())
            .format("json")
            .option("path", results.toString())
            .option("json.timestamp-format.standard", "ISO-8601")
            .option("sink.rolling-policy.rollover-interval", "1s")
            .option("sink.rolling-policy.check-interval", "1s")
            .build();
    tables.createStatementSet().addInsert(sink, rows).attachAsDataStream();
  }

  private static String text(int query) {
    return switch (query) {
      case 0 -> "SELECT auction, bidder, price, date_time, extra FROM bids";
      case 1 ->
          "SELECT auction, bidder, CAST(0.908 * price AS STRING) AS price, date_time, extra FROM bids";
      case 2 -> "SELECT auction, price FROM bids WHERE MOD(auction, 123) = 0";
      case 3 ->
          """
          SELECT name, city, state, a.id FROM auctions a JOIN persons p ON seller = p.id
          WHERE category = 10 AND state IN ('OR', 'ID', 'CA')
          """;
      case 5 ->
          """
          WITH counts AS (
            SELECT auction, COUNT(*) AS num, window_time AS closed
            FROM HOP(TABLE bids, DESCRIPTOR(moment), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
            GROUP BY auction, window_start, window_end, window_time
          ), highest AS (
            SELECT MAX(num) AS most, window_time
            FROM TUMBLE(TABLE counts, DESCRIPTOR(closed), INTERVAL '2' SECOND)
            GROUP BY window_start, window_end, window_time
          )
          SELECT auction, num FROM counts JOIN highest ON num = most
            AND closed BETWEEN window_time - INTERVAL '1' SECOND AND window_time
          """;
      case 7 ->
          """
          WITH highest AS (
            SELECT MAX(price) AS most, window_time
            FROM TUMBLE(TABLE bids, DESCRIPTOR(moment), INTERVAL '10' SECOND)
            GROUP BY window_start, window_end, window_time
          )
          SELECT auction, bidder, price, date_time, extra FROM bids JOIN highest ON price = most
            AND moment BETWEEN window_time - INTERVAL '9.999' SECOND AND window_time
          """;
      case 8 ->
          """
          SELECT id, name, CAST(p.window_start AS TIMESTAMP_LTZ(3)) AS start_time
          FROM (
            SELECT id, name, window_start, window_end
            FROM TUMBLE(TABLE persons, DESCRIPTOR(moment), INTERVAL '10' SECOND)
          ) p JOIN (
            SELECT seller, window_start, window_end
            FROM TUMBLE(TABLE auctions, DESCRIPTOR(moment), INTERVAL '10' SECOND)
            GROUP BY seller, window_start, window_end
          ) a ON id = seller AND p.window_start = a.window_start AND p.window_end = a.window_end
          """;
      // Flink joins sessions that touch, so its gap is a millisecond shorter.
      case 11 ->
          """
          SELECT bidder, COUNT(*) AS bid_count, CAST(window_start AS TIMESTAMP_LTZ(3)) AS start_time,
            CAST(window_end + INTERVAL '0.001' SECOND AS TIMESTAMP_LTZ(3)) AS end_time
          FROM SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(moment), INTERVAL '9.999' SECOND)
          GROUP BY bidder, window_start, window_end
          """;
      case 20 ->
          """
          SELECT auction, bidder, price, channel, url, b.date_time AS bid_date_time,
            b.extra AS bid_extra, item_name, description, initial_bid, reserve,
            a.date_time AS auction_date_time, expires, seller, category, a.extra AS auction_extra
          FROM bids b JOIN auctions a ON auction = id WHERE category = 10
          """;
      default -> throw new IllegalArgumentException("query " + query + " is not written in SQL");
    };
  }

  /** SQL gives a local file to one reader, so the lines are dealt out to two files beforehand. */
  static Path dealt(Path input, Path folder) throws IOException {
    Files.createDirectories(folder);
    try (BufferedReader lines = Files.newBufferedReader(input);
        Writer even = Files.newBufferedWriter(folder.resolve("even"));
        Writer odd = Files.newBufferedWriter(folder.resolve("odd"))) {
      int number = 0;
      for (String line; (line = lines.readLine()) != null; ) {
        (number++ % 2 == 0 ? even : odd).append(line).append('\n');
      }
    }
    return folder;
  }

  /** SQL's sink has no setting for this. */
  static void addSuffixes(Path results) throws IOException {
    try (Stream<Path> files = Files.isDirectory(results) ? Files.list(results) : Stream.of()) {
      for (Path file : files.toList()) {
        Files.move(file, file.resolveSibling(file.getFileName() + ".jsonl"));
      }
    }
  }
}
