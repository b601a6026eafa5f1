package peer.nexmark;

import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import peer.JsonFormat;

/** Lines that hold a person, an auction or a bid. */
final class EventFormat extends JsonFormat<Event> {
  @Override
  public TypeInformation<Event> getProducedType() {
    return Types.POJO(Event.class);
  }

  @Override
  protected Event parse(JsonParser parser) throws IOException {
    Event event = new Event();
    String kind = parser.nextFieldName();
    parser.nextToken();
    switch (kind) {
      case "bid" -> event.bid = bid(parser);
      case "auction" -> event.auction = auction(parser);
      case "person" -> event.person = person(parser);
      default -> throw new IOException("no kind of event is called " + kind);
    }
    parser.nextToken();
    return event;
  }

  private static Person person(JsonParser parser) throws IOException {
    Person person = new Person();
    for (String name; (name = parser.nextFieldName()) != null; ) {
      parser.nextToken();
      switch (name) {
        case "id" -> person.id = parser.getLongValue();
        case "name" -> person.name = parser.getText();
        case "email_address" -> person.emailAddress = parser.getText();
        case "credit_card" -> person.creditCard = parser.getText();
        case "city" -> person.city = parser.getText();
        case "state" -> person.state = parser.getText();
        case "date_time" -> person.dateTime = millis(parser);
        case "extra" -> person.extra = parser.getText();
        default -> parser.skipChildren();
      }
    }
    return person;
  }

  private static Auction auction(JsonParser parser) throws IOException {
    Auction auction = new Auction();
    for (String name; (name = parser.nextFieldName()) != null; ) {
      parser.nextToken();
      switch (name) {
        case "id" -> auction.id = parser.getLongValue();
        case "item_name" -> auction.itemName = parser.getText();
        case "description" -> auction.description = parser.getText();
        case "initial_bid" -> auction.initialBid = parser.getLongValue();
        case "reserve" -> auction.reserve = parser.getLongValue();
        case "date_time" -> auction.dateTime = millis(parser);
        case "expires" -> auction.expires = millis(parser);
        case "seller" -> auction.seller = parser.getLongValue();
        case "category" -> auction.category = parser.getLongValue();
        case "extra" -> auction.extra = parser.getText();
        default -> parser.skipChildren();
      }
    }
    return auction;
  }

  private static Bid bid(JsonParser parser) throws IOException {
    Bid bid = new Bid();
    for (String name; (name = parser.nextFieldName()) != null; ) {
      parser.nextToken();
      switch (name) {
        case "auction" -> bid.auction = parser.getLongValue();
        case "bidder" -> bid.bidder = parser.getLongValue();
        case "price" -> bid.price = parser.getLongValue();
        case "channel" -> bid.channel = parser.getText();
        case "url" -> bid.url = parser.getText();
        case "date_time" -> bid.dateTime = millis(parser);
        case "extra" -> bid.extra = parser.getText();
        default -> parser.skipChildren();
      }
    }
    return bid;
  }
}
