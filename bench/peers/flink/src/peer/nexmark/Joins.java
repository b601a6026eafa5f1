package peer.nexmark;

import java.util.List;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.types.Either;
import org.apache.flink.util.Collector;

/** The joins with no bound in time. */
final class Joins {
  private static final long CATEGORY = 10;
  private static final List<String> STATES = List.of("OR", "ID", "CA");
  private static final TypeInformation<Tuple4<Long, String, String, String>> SELLER =
      Types.TUPLE(Types.LONG, Types.STRING, Types.STRING, Types.STRING);

  static DataStream<String> q3(DataStream<Event> events) {
    return events
        .flatMap(Joins::itemOrSeller, Types.EITHER(Fold.NUMBERS, SELLER))
        .keyBy(side -> side.isLeft() ? side.left()[0] : (long) side.right().f0, Types.LONG)
        .process(
            new JoinById<>(Fold.NUMBERS, SELLER, seller -> seller.f3 != null, Joins::localItem),
            Types.STRING);
  }

  private static void itemOrSeller(
      Event event, Collector<Either<long[], Tuple4<Long, String, String, String>>> out) {
    Person person = event.person;
    if (event.auction != null && event.auction.category == CATEGORY) {
      out.collect(Either.Left(new long[] {event.auction.seller, event.auction.id}));
    } else if (person != null && STATES.contains(person.state)) {
      out.collect(Either.Right(Tuple4.of(person.id, person.name, person.city, person.state)));
    } else if (person != null) {
      out.collect(Either.Right(Tuple4.of(person.id, null, null, null)));
    }
  }

  private static String localItem(long[] item, Tuple4<Long, String, String, String> seller) {
    Line line = new Line().text("name", seller.f1).text("city", seller.f2);
    return line.text("state", seller.f3).number("id", item[1]).end();
  }

  static DataStream<String> q20(DataStream<Event> events) {
    return events
        .flatMap(Joins::bidOrAuction, Types.EITHER(Bid.TYPE, Auction.TYPE))
        .keyBy(side -> side.isLeft() ? side.left().auction : side.right().id, Types.LONG)
        .process(
            new JoinById<>(Bid.TYPE, Auction.TYPE, it -> it.category == CATEGORY, Joins::expanded),
            Types.STRING);
  }

  private static void bidOrAuction(Event event, Collector<Either<Bid, Auction>> out) {
    Auction auction = event.auction;
    if (event.bid != null) {
      out.collect(Either.Left(event.bid));
    } else if (auction != null) {
      if (auction.category != CATEGORY) {
        auction.itemName = auction.description = auction.extra = "";
      }
      out.collect(Either.Right(auction));
    }
  }

  private static String expanded(Bid bid, Auction auction) {
    return new Line()
        .sale(auction, bid)
        .text("channel", bid.channel)
        .text("url", bid.url)
        .time("auction_date_time", auction.dateTime)
        .text("auction_extra", auction.extra)
        .end();
  }
}
