package peer.nexmark;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;

/** The queries that keep no state. */
final class Selections {
  static DataStream<String> q0(DataStream<Event> events) {
    return Event.bids(
        events, Types.STRING, (bid, out) -> out.collect(new Line().shortBid(bid).end()));
  }

  /** A scaled integer is exact too, and faster than a {@code BigDecimal}. */
  static DataStream<String> q1(DataStream<Event> events) {
    return Event.bids(
        events,
        Types.STRING,
        (bid, out) ->
            out.collect(
                new Line()
                    .number("auction", bid.auction)
                    .number("bidder", bid.bidder)
                    .thousandths("price", Math.multiplyExact(bid.price, 908))
                    .time("date_time", bid.dateTime)
                    .text("extra", bid.extra)
                    .end()));
  }

  static DataStream<String> q2(DataStream<Event> events) {
    return Event.bids(
        events,
        Types.STRING,
        (bid, out) -> {
          if (bid.auction % 123 == 0) {
            out.collect(new Line().number("auction", bid.auction).number("price", bid.price).end());
          }
        });
  }
}
