package peer;

import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;

/** The lines of the reference jobs' input. */
final class EventFormat extends JsonFormat<Event> {
  @Override
  public TypeInformation<Event> getProducedType() {
    return Types.POJO(Event.class);
  }

  @Override
  protected Event parse(JsonParser parser) throws IOException {
    Event event = new Event();
    for (String name; (name = parser.nextFieldName()) != null; ) {
      parser.nextToken();
      switch (name) {
        case "id" -> event.id = parser.getLongValue();
        case "time" -> event.time = millis(parser);
        case "user" -> event.user = parser.getText();
        case "item" -> event.item = parser.getValueAsString();
        case "amount" -> event.amount = parser.getLongValue();
        default -> parser.skipChildren();
      }
    }
    return event;
  }
}
