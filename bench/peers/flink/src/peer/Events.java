package peer;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.assigners.FileSplitAssigner;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * One file, read in parallel. Small splits are handed out in file order, so the readers stay close
 * in event time and windows close as the job goes. With half the file each, state would pile up.
 */
public final class Events {
  private static final long SPLIT_BYTES = 4 << 20;

  static DataStream<Event> read(StreamExecutionEnvironment env, String file) {
    return read(env, file, new EventFormat(), Duration.ofSeconds(5), (event, none) -> event.time);
  }

  public static <T> DataStream<T> read(
      StreamExecutionEnvironment env,
      String file,
      JsonFormat<T> format,
      Duration delay,
      SerializableTimestampAssigner<T> timeOf) {
    FileSource<T> source =
        FileSource.forRecordStreamFormat(format, Path.fromLocalFile(new File(file)))
            .setFileEnumerator(() -> (paths, wanted) -> splitAtLineEnds(paths[0]))
            .setSplitAssigner(InOrder::new)
            .build();
    return env.fromSource(source, WatermarkStrategy.noWatermarks(), file)
        .assignTimestampsAndWatermarks(
            WatermarkStrategy.<T>forBoundedOutOfOrderness(delay).withTimestampAssigner(timeOf));
  }

  private static List<FileSourceSplit> splitAtLineEnds(Path path) throws IOException {
    List<FileSourceSplit> splits = new ArrayList<>();
    try (RandomAccessFile file = new RandomAccessFile(path.getPath(), "r")) {
      long length = file.length();
      for (long start = 0; start < length; start = file.getFilePointer()) {
        file.seek(Math.min(start + SPLIT_BYTES, length));
        file.readLine();
        long size = file.getFilePointer() - start;
        splits.add(new FileSourceSplit(Long.toString(start), path, start, size, 0, length));
      }
    }
    return splits;
  }

  private static final class InOrder implements FileSplitAssigner {
    private final ArrayDeque<FileSourceSplit> splits;

    InOrder(Collection<FileSourceSplit> splits) {
      this.splits = new ArrayDeque<>(splits);
    }

    @Override
    public Optional<FileSourceSplit> getNext(String host) {
      return Optional.ofNullable(splits.poll());
    }

    @Override
    public void addSplits(Collection<FileSourceSplit> returned) {
      splits.addAll(returned);
    }

    @Override
    public Collection<FileSourceSplit> remainingSplits() {
      return new ArrayList<>(splits);
    }
  }
}
