package peer.nexmark;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** The queries that keep whole bids by rank. */
final class Rankings {
  private static final int TOP = 10;

  static DataStream<String> q18(DataStream<Event> events) {
    DataStream<Bid> bids = Event.bids(events, Bid.TYPE, (bid, out) -> out.collect(bid));
    return Fold.atEnd(bids, bid -> Fold.pair(bid.bidder, bid.auction), Rankings::later)
        .map(bid -> new Line().wholeBid(bid).end(), Types.STRING);
  }

  private static Bid later(Bid left, Bid right) {
    return beats(left, left.dateTime, right, right.dateTime) ? left : right;
  }

  static DataStream<String> q19(DataStream<Event> events) {
    return Fold.atEnd(singly(events), top -> top[0].auction, Rankings::highest)
        .flatMap(Rankings::lines, Types.STRING);
  }

  /** Each bid as a ranking of one. */
  static DataStream<Bid[]> singly(DataStream<Event> events) {
    return Event.bids(
        events, Types.OBJECT_ARRAY(Bid.TYPE), (bid, out) -> out.collect(new Bid[] {bid}));
  }

  private static Bid[] highest(Bid[] left, Bid[] right) {
    if (left.length == TOP && left[TOP - 1].price > right[0].price) {
      return left;
    }
    Bid[] top = new Bid[Math.min(TOP, left.length + right.length)];
    for (int l = 0, r = 0; l + r < top.length; ) {
      boolean fromLeft =
          r == right.length
              || l < left.length && beats(left[l], left[l].price, right[r], right[r].price);
      top[l + r] = fromLeft ? left[l++] : right[r++];
    }
    return top;
  }

  private static boolean beats(Bid bid, long score, Bid other, long otherScore) {
    return score != otherScore ? score > otherScore : Bid.BY_FIELDS.compare(bid, other) > 0;
  }

  private static void lines(Bid[] top, Collector<String> out) {
    for (int i = 0; i < top.length; i++) {
      out.collect(new Line().wholeBid(top[i]).number("rank_number", i + 1).end());
    }
  }
}
