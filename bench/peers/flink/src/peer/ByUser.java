package peer;

import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;

/** Only the user and one number cross the exchange, in a tuple, which beats a POJO. */
final class ByUser {
  static KeyedStream<Tuple2<String, Long>, String> amounts(DataStream<Event> events) {
    return keyed(events, event -> Tuple2.of(event.user, event.amount));
  }

  static KeyedStream<Tuple2<String, Long>, String> ids(DataStream<Event> events) {
    return keyed(events, event -> Tuple2.of(event.user, event.id));
  }

  private static KeyedStream<Tuple2<String, Long>, String> keyed(
      DataStream<Event> events, MapFunction<Event, Tuple2<String, Long>> narrow) {
    return events
        .map(narrow, Types.TUPLE(Types.STRING, Types.LONG))
        .keyBy(pair -> pair.f0, Types.STRING);
  }
}
