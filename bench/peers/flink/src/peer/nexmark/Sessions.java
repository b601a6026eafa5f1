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
 * Each bidder's sessions. DataStream's own have no first phase, and join bids that are exactly one
 * gap apart.
 */
final class Sessions extends KeyedProcessFunction<Long, long[], String> {
  private static final long GAP = 10_000;

  /** Triples of a session's first time, last time and count. */
  private transient ValueState<long[]> sessions;

  static DataStream<String> q11(DataStream<Event> events) {
    DataStream<long[]> bids =
        Event.bids(
            events,
            Fold.NUMBERS,
            (bid, out) -> out.collect(new long[] {bid.bidder, bid.dateTime, bid.dateTime, 1}));
    // The bids in one span of a gap's length are surely in one session.
    return Fold.locally(
            bids,
            run -> Fold.pair(run[0], Math.floorDiv(run[1], GAP)),
            (left, right) -> extend(left, right, 1))
        .keyBy(run -> run[0], Types.LONG)
        .process(new Sessions(), Types.STRING);
  }

  private static long[] extend(long[] run, long[] triples, int at) {
    run[1] = Math.min(run[1], triples[at]);
    run[2] = Math.max(run[2], triples[at + 1]);
    run[3] += triples[at + 2];
    return run;
  }

  @Override
  public void open(OpenContext context) {
    sessions = getRuntimeContext().getState(new ValueStateDescriptor<>("sessions", Fold.NUMBERS));
  }

  @Override
  public void processElement(long[] run, Context context, Collector<String> out) throws Exception {
    long[] known = sessions.value();
    known = known == null ? new long[0] : known;
    int kept = 0;
    for (int at = 0; at < known.length; at += 3) {
      if (known[at] < run[2] + GAP && run[1] < known[at + 1] + GAP) {
        context.timerService().deleteEventTimeTimer(known[at + 1] + GAP - 1);
        extend(run, known, at);
      } else {
        System.arraycopy(known, at, known, kept, 3);
        kept += 3;
      }
    }
    long[] all = Arrays.copyOf(known, kept + 3);
    System.arraycopy(run, 1, all, kept, 3);
    sessions.update(all);
    context.timerService().registerEventTimeTimer(run[2] + GAP - 1);
  }

  @Override
  public void onTimer(long time, OnTimerContext context, Collector<String> out) throws Exception {
    long[] known = sessions.value();
    int at = 0;
    while (known[at + 1] + GAP - 1 != time) {
      at += 3;
    }
    Line line = new Line().number("bidder", context.getCurrentKey());
    line.number("bid_count", known[at + 2]).time("start_time", known[at]);
    out.collect(line.time("end_time", time + 1).end());
    if (known.length == 3) {
      sessions.clear();
    } else {
      System.arraycopy(known, known.length - 3, known, at, 3);
      sessions.update(Arrays.copyOf(known, known.length - 3));
    }
  }
}
