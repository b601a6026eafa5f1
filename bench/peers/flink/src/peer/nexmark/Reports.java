package peer.nexmark;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;

/** Statistics by day, in all and for three ranks of price. */
final class Reports {
  private static final long BIDDER = 0;
  private static final long AUCTION = 1;
  private static final String[] DAY_COLUMNS = {
    "total_bids", "rank1_bids", "rank2_bids", "rank3_bids",
    "total_bidders", "rank1_bidders", "rank2_bidders", "rank3_bidders",
    "total_auctions", "rank1_auctions", "rank2_auctions", "rank3_auctions"
  };
  private static final String[] AUCTION_COLUMNS = {
    "total_bids", "rank1_bids", "rank2_bids", "rank3_bids", "sum_price", "min_price", "max_price"
  };

  /** Distinct counts are split by bidder and auction, so that one day is not one worker's. */
  static DataStream<String> q15(DataStream<Event> events) {
    DataStream<long[]> parties =
        Event.bids(
            events,
            Fold.NUMBERS,
            (bid, out) -> {
              long day = Line.dayOf(bid.dateTime);
              out.collect(counted(new long[] {day, bid.bidder * 2 + BIDDER, 1, 0, 0, 0}, bid));
              out.collect(counted(new long[] {day, bid.auction * 2 + AUCTION, 1, 0, 0, 0}, bid));
            });
    DataStream<long[]> days =
        Fold.atEnd(parties, row -> Fold.pair(row[0], row[1]), Fold.sumFrom(2))
            .map(Reports::shareOfDay, Fold.NUMBERS);
    return Fold.atEnd(days, row -> row[0], Fold.sumFrom(1))
        .map(row -> columns(row, DAY_COLUMNS).end(), Types.STRING);
  }

  private static long[] shareOfDay(long[] party) {
    long[] day = new long[1 + DAY_COLUMNS.length];
    day[0] = party[0];
    boolean isBidder = (party[1] & 1) == BIDDER;
    for (int i = 0; i < 4; i++) {
      day[1 + i] = isBidder ? party[2 + i] : 0;
      day[(isBidder ? 5 : 9) + i] = Long.signum(party[2 + i]);
    }
    return day;
  }

  static DataStream<String> q17(DataStream<Event> events) {
    DataStream<long[]> bids =
        Event.bids(
            events,
            Fold.NUMBERS,
            (bid, out) -> {
              long day = Line.dayOf(bid.dateTime);
              long[] row = {day, bid.auction, 1, 0, 0, 0, bid.price, bid.price, bid.price};
              out.collect(counted(row, bid));
            });
    return Fold.atEnd(bids, row -> Fold.pair(row[0], row[1]), Reports::statistics)
        .map(
            row ->
                columns(row, AUCTION_COLUMNS)
                    .number("auction", row[1])
                    .number("avg_price", row[6] / row[2])
                    .end(),
            Types.STRING);
  }

  private static long[] statistics(long[] left, long[] right) {
    for (int i = 2; i <= 6; i++) {
      left[i] += right[i];
    }
    left[7] = Math.min(left[7], right[7]);
    left[8] = Math.max(left[8], right[8]);
    return left;
  }

  /** Marks the bid's rank in a row of a day, a party, a count in all, and one for each rank. */
  private static long[] counted(long[] row, Bid bid) {
    row[bid.price < 10_000 ? 3 : bid.price < 1_000_000 ? 4 : 5] = 1;
    return row;
  }

  /** The day with which a row starts, and the numbers with which it ends. */
  private static Line columns(long[] row, String[] names) {
    Line line = new Line().day("day", row[0]);
    for (int i = 0; i < names.length; i++) {
      line.number(names[i], row[row.length - names.length + i]);
    }
    return line;
  }
}
