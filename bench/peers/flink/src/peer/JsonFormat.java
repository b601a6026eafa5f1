package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.time.Instant;
import java.time.LocalDate;
import org.apache.commons.io.input.BoundedInputStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.reader.StreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;

/** Parses a split with one streaming Jackson parser: no string per line, and no reflection. */
public abstract class JsonFormat<T> implements StreamFormat<T> {
  private static final JsonFactory JSON = new JsonFactory();

  @Override
  public Reader<T> createReader(
      Configuration config, FSDataInputStream stream, long fileLength, long splitEnd)
      throws IOException {
    JsonParser parser =
        JSON.createParser(new BoundedInputStream(stream, splitEnd - stream.getPos()));
    return new Reader<>() {
      @Override
      public T read() throws IOException {
        return parser.nextToken() == null ? null : parse(parser);
      }

      @Override
      public void close() throws IOException {
        parser.close();
      }
    };
  }

  @Override
  public Reader<T> restoreReader(
      Configuration config, FSDataInputStream stream, long offset, long fileLength, long splitEnd)
      throws IOException {
    stream.seek(offset);
    return createReader(config, stream, fileLength, splitEnd);
  }

  @Override
  public boolean isSplittable() {
    return true;
  }

  /** Reads the object whose opening brace is the current token. */
  protected abstract T parse(JsonParser parser) throws IOException;

  /** {@code Instant.parse} is slow, so the usual spelling is read in place. */
  protected static long millis(JsonParser parser) throws IOException {
    char[] text = parser.getTextCharacters();
    int at = parser.getTextOffset();
    if (parser.getTextLength() != 24 || text[at + 23] != 'Z') {
      return Instant.parse(parser.getText()).toEpochMilli();
    }
    long days =
        LocalDate.of(digits(text, at, 4), digits(text, at + 5, 2), digits(text, at + 8, 2))
            .toEpochDay();
    long minutes = (days * 24 + digits(text, at + 11, 2)) * 60 + digits(text, at + 14, 2);
    return (minutes * 60 + digits(text, at + 17, 2)) * 1000 + digits(text, at + 20, 3);
  }

  private static int digits(char[] text, int from, int count) {
    int number = 0;
    for (int i = from; i < from + count; i++) {
      number = number * 10 + text[i] - '0';
    }
    return number;
  }
}
