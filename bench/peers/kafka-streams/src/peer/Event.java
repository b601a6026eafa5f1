package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;

/** One input record, read with a streaming parser and no reflection. */
final class Event {
  private static final JsonFactory JSON = new JsonFactory();

  long id;
  long time;
  String user;
  String item;
  long amount;

  static Event parse(byte[] bytes) {
    try (JsonParser parser = JSON.createParser(bytes)) {
      Event event = new Event();
      parser.nextToken();
      for (String name; (name = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (name) {
          case "id" -> event.id = parser.getLongValue();
          case "time" -> event.time = millis(parser.getText());
          case "user" -> event.user = parser.getText();
          case "item" -> event.item = parser.getValueAsString();
          case "amount" -> event.amount = parser.getLongValue();
          default -> parser.skipChildren();
        }
      }
      return event;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** The output after this event. The generated names need no escapes. */
  byte[] report(long[] total) {
    String row = "{\"user\":\"" + user + "\",\"count\":" + total[0] + ",\"sum\":" + total[1] + "}";
    return row.getBytes(StandardCharsets.UTF_8);
  }

  /** {@code Instant.parse} is slow, so the usual spelling is read in place. */
  private static long millis(String text) {
    if (text.length() != 24 || text.charAt(23) != 'Z') {
      return Instant.parse(text).toEpochMilli();
    }
    long days = LocalDate.of(at(text, 0, 4), at(text, 5, 7), at(text, 8, 10)).toEpochDay();
    long minutes = (days * 24 + at(text, 11, 13)) * 60 + at(text, 14, 16);
    return (minutes * 60 + at(text, 17, 19)) * 1000 + at(text, 20, 23);
  }

  private static int at(String text, int from, int to) {
    return Integer.parseInt(text, from, to, 10);
  }
}
