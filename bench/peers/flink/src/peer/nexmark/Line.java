package peer.nexmark;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.time.LocalDate;

/** Builds one row of JSON. */
final class Line {
  private static final long DAY_MILLIS = 86_400_000;

  private record Day(long number, String date) {}

  // Shared without a lock: a day is immutable, and a stale one only costs a formatting.
  private static Day lastDay = new Day(0, "1970-01-01");

  private final StringBuilder row = new StringBuilder(256);

  static long dayOf(long millis) {
    return Math.floorDiv(millis, DAY_MILLIS);
  }

  Line number(String name, long value) {
    field(name).append(value);
    return this;
  }

  /** An exact decimal with three places, as text. */
  Line thousandths(String name, long value) {
    field(name).append(value < 0 ? "\"-" : "\"").append(Math.abs(value / 1000)).append('.');
    threeDigits((int) Math.abs(value % 1000));
    row.append('"');
    return this;
  }

  Line text(String name, String value) {
    field(name).append('"');
    if (isPlain(value)) {
      row.append(value);
    } else {
      JsonStringEncoder.getInstance().quoteAsString(value, row);
    }
    row.append('"');
    return this;
  }

  Line day(String name, long day) {
    return text(name, date(day));
  }

  /** {@code Instant.toString} is slow. */
  Line time(String name, long millis) {
    int ofDay = (int) Math.floorMod(millis, DAY_MILLIS);
    field(name).append('"').append(date(dayOf(millis))).append('T');
    twoDigits(ofDay / 3_600_000).append(':');
    twoDigits(ofDay / 60_000 % 60).append(':');
    twoDigits(ofDay / 1000 % 60).append('.');
    threeDigits(ofDay % 1000);
    row.append("Z\"");
    return this;
  }

  /** A bid's auction, bidder and price, with which most rows start. */
  Line offer(Bid bid) {
    return number("auction", bid.auction).number("bidder", bid.bidder).number("price", bid.price);
  }

  Line shortBid(Bid bid) {
    return offer(bid).time("date_time", bid.dateTime).text("extra", bid.extra);
  }

  Line wholeBid(Bid bid) {
    return shortBid(bid).text("channel", bid.channel).text("url", bid.url);
  }

  /** The fields that q9 and q20 call by the same names. */
  Line sale(Auction auction, Bid bid) {
    return offer(bid)
        .time("bid_date_time", bid.dateTime)
        .text("bid_extra", bid.extra)
        .text("item_name", auction.itemName)
        .text("description", auction.description)
        .number("initial_bid", auction.initialBid)
        .number("reserve", auction.reserve)
        .time("expires", auction.expires)
        .number("seller", auction.seller)
        .number("category", auction.category);
  }

  String end() {
    return row.append('}').toString();
  }

  private StringBuilder field(String name) {
    return row.append(row.isEmpty() ? "{\"" : ",\"").append(name).append("\":");
  }

  private StringBuilder twoDigits(int value) {
    return row.append((char) ('0' + value / 10)).append((char) ('0' + value % 10));
  }

  private void threeDigits(int value) {
    row.append((char) ('0' + value / 100));
    twoDigits(value % 100);
  }

  private static boolean isPlain(String text) {
    for (int i = 0; i < text.length(); i++) {
      char letter = text.charAt(i);
      if (letter < ' ' || letter == '"' || letter == '\\') {
        return false;
      }
    }
    return true;
  }

  private static String date(long number) {
    Day day = lastDay;
    if (day.number != number) {
      lastDay = day = new Day(number, LocalDate.ofEpochDay(number).toString());
    }
    return day.date;
  }
}
