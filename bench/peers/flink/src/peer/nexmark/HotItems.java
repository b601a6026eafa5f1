package peer.nexmark;

import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Counts each auction's bids in slices of one slide, as SQL does. DataStream's own sliding windows
 * would add each bid to five counts.
 */
final class HotItems extends KeyedProcessFunction<Long, long[], long[]> {
  private static final long LENGTH = 10_000;
  private static final long SLIDE = 2_000;

  /** Pairs of a slice's end and its count. */
  private transient ValueState<long[]> slices;

  static DataStream<String> q5(DataStream<Event> events) {
    DataStream<long[]> bids =
        Event.bids(
            events,
            Fold.NUMBERS,
            (bid, out) ->
                out.collect(new long[] {bid.auction, Fold.windowEnd(bid.dateTime, SLIDE), 1}));
    // A window's end, a count, and the auctions that have it.
    DataStream<long[]> counts =
        Fold.locally(bids, row -> Fold.pair(row[0], row[1] / SLIDE), Fold.sumFrom(2))
            .keyBy(row -> row[0], Types.LONG)
            .process(new HotItems(), Fold.NUMBERS);
    return Fold.atWindowEnd(counts, row -> row[0], row -> row[0], HotItems::hottest)
        .flatMap(HotItems::lines, Types.STRING);
  }

  private static long[] hottest(long[] left, long[] right) {
    if (left[1] != right[1]) {
      return left[1] > right[1] ? left : right;
    }
    long[] both = Arrays.copyOf(left, left.length + right.length - 2);
    System.arraycopy(right, 2, both, left.length, right.length - 2);
    return both;
  }

  private static void lines(long[] row, Collector<String> out) {
    for (int i = 2; i < row.length; i++) {
      out.collect(new Line().number("auction", row[i]).number("num", row[1]).end());
    }
  }

  @Override
  public void open(OpenContext context) {
    slices = getRuntimeContext().getState(new ValueStateDescriptor<>("slices", Fold.NUMBERS));
  }

  @Override
  public void processElement(long[] row, Context context, Collector<long[]> out) throws Exception {
    long[] known = slices.value();
    int length = known == null ? 0 : known.length;
    int at = 0;
    while (at < length && known[at] != row[1]) {
      at += 2;
    }
    if (at == length) {
      known = known == null ? new long[2] : Arrays.copyOf(known, length + 2);
      known[at] = row[1];
      context.timerService().registerEventTimeTimer(row[1] - 1);
    }
    known[at + 1] += row[2];
    slices.update(known);
  }

  @Override
  public void onTimer(long time, OnTimerContext context, Collector<long[]> out) throws Exception {
    long end = time + 1;
    long[] known = slices.value();
    long count = 0;
    int kept = 0;
    boolean inNext = false;
    for (int at = 0; at < known.length; at += 2) {
      boolean begun = known[at] <= end;
      count += begun ? known[at + 1] : 0;
      if (known[at] > end + SLIDE - LENGTH) {
        inNext |= begun;
        known[kept++] = known[at];
        known[kept++] = known[at + 1];
      }
    }
    out.collect(new long[] {end, count, context.getCurrentKey()});
    if (inNext) {
      context.timerService().registerEventTimeTimer(time + SLIDE);
    }
    if (kept == 0) {
      slices.clear();
    } else if (kept < known.length) {
      slices.update(Arrays.copyOf(known, kept));
    }
  }
}
