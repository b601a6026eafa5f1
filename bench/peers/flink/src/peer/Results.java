package peer;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.functions.sink.filesystem.OutputFileConfig;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;

/** JSON Lines in {@code results/}, published exactly once at each checkpoint. */
public final class Results {
  public static FileSink<String> sink(String output) {
    Path folder = Path.fromLocalFile(new File(output, "results"));
    return FileSink.forBulkFormat(folder, (BulkWriter.Factory<String>) Lines::new)
        .withBucketAssigner(new BasePathBucketAssigner<>())
        .withRollingPolicy(OnCheckpointRollingPolicy.build())
        .withOutputFileConfig(OutputFileConfig.builder().withPartSuffix(".jsonl").build())
        .build();
  }

  /** Opens a row with its user. The caller adds the other fields and the closing brace. */
  static StringBuilder row(String user) {
    StringBuilder row = new StringBuilder(128).append("{\"user\":\"");
    JsonStringEncoder.getInstance().quoteAsString(user, row);
    return row.append('"');
  }

  static String closeWithTotal(StringBuilder row, long[] total) {
    row.append(",\"count\":").append(total[0]);
    return row.append(",\"sum\":").append(total[1]).append('}').toString();
  }

  /** A bulk writer, so that rows reach the file in large writes. */
  private static final class Lines implements BulkWriter<String> {
    private final OutputStream out;

    Lines(OutputStream file) {
      out = new BufferedOutputStream(file, 1 << 18);
    }

    @Override
    public void addElement(String row) throws IOException {
      out.write(row.getBytes(StandardCharsets.UTF_8));
      out.write('\n');
    }

    @Override
    public void flush() throws IOException {
      out.flush();
    }

    @Override
    public void finish() throws IOException {
      out.flush();
    }
  }
}
