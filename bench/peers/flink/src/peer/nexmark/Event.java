package peer.nexmark;

import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** One input line, with one of its fields set. It never leaves the source's chain. */
public final class Event {
  public Person person;
  public Auction auction;
  public Bid bid;

  long time() {
    return bid != null ? bid.dateTime : auction != null ? auction.dateTime : person.dateTime;
  }

  /** What {@code pick} makes of each bid. */
  static <T> DataStream<T> bids(
      DataStream<Event> events, TypeInformation<T> type, FlatMapFunction<Bid, T> pick) {
    return events.flatMap(
        (Event event, Collector<T> out) -> {
          if (event.bid != null) {
            pick.flatMap(event.bid, out);
          }
        },
        type);
  }
}
