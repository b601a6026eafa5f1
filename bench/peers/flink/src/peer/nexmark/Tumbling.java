package peer.nexmark;

import java.util.Arrays;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** The queries over tumbling windows. */
final class Tumbling {
  private static final long LENGTH = 10_000;

  static DataStream<String> q7(DataStream<Event> events) {
    DataStream<Bid[]> bids = Rankings.singly(events);
    Fold.LongOf<Bid[]> end = highest -> Fold.windowEnd(highest[0].dateTime, LENGTH);
    return Fold.atWindowEnd(bids, end, end, Tumbling::highest)
        .flatMap(Tumbling::lines, Types.STRING);
  }

  private static Bid[] highest(Bid[] left, Bid[] right) {
    if (left[0].price != right[0].price) {
      return left[0].price > right[0].price ? left : right;
    }
    Bid[] both = Arrays.copyOf(left, left.length + right.length);
    System.arraycopy(right, 0, both, left.length, right.length);
    return both;
  }

  private static void lines(Bid[] highest, Collector<String> out) {
    for (Bid bid : highest) {
      out.collect(new Line().shortBid(bid).end());
    }
  }

  /** Its rows are a person, a window's end, a name if they joined, and whether they sold. */
  static DataStream<String> q8(DataStream<Event> events) {
    TypeInformation<Tuple4<Long, Long, String, Boolean>> type =
        Types.TUPLE(Types.LONG, Types.LONG, Types.STRING, Types.BOOLEAN);
    return Fold.atWindowEnd(
            events.flatMap(Tumbling::act, type),
            act -> Fold.pair(act.f0, act.f1 / LENGTH),
            act -> act.f1,
            (left, right) -> {
              left.f2 = left.f2 == null ? right.f2 : left.f2;
              left.f3 |= right.f3;
              return left;
            })
        .flatMap(Tumbling::newSeller, Types.STRING);
  }

  private static void act(Event event, Collector<Tuple4<Long, Long, String, Boolean>> out) {
    if (event.bid == null) {
      long end = Fold.windowEnd(event.time(), LENGTH);
      out.collect(
          event.person != null
              ? Tuple4.of(event.person.id, end, event.person.name, false)
              : Tuple4.of(event.auction.seller, end, null, true));
    }
  }

  private static void newSeller(Tuple4<Long, Long, String, Boolean> acts, Collector<String> out) {
    if (acts.f2 != null && acts.f3) {
      Line line = new Line().number("id", acts.f0).text("name", acts.f2);
      out.collect(line.time("start_time", acts.f1 - LENGTH).end());
    }
  }
}
