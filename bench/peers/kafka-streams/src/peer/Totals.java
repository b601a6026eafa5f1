package peer;

import java.nio.ByteBuffer;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Each user's count and sum after each event, exactly once: {@code Totals BROKER INPUT OUTPUT STATE
 * COMMIT_MILLIS [EVENTS]}. It ends once that many events are committed.
 */
public final class Totals implements Processor<byte[], byte[], byte[], byte[]> {
  private static final Serde<long[]> TOTAL =
      Serdes.serdeFrom(
          (topic, total) -> ByteBuffer.allocate(16).putLong(total[0]).putLong(total[1]).array(),
          (topic, bytes) -> {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new long[] {buffer.getLong(), buffer.getLong()};
          });

  private ProcessorContext<byte[], byte[]> context;
  private KeyValueStore<byte[], long[]> totals;

  @Override
  public void init(ProcessorContext<byte[], byte[]> context) {
    this.context = context;
    totals = context.getStateStore("totals");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    Event event = Event.parse(record.value());
    long[] total = totals.get(record.key());
    if (total == null) {
      total = new long[2];
    }
    total[0]++;
    total[1] += event.amount;
    totals.put(record.key(), total);
    context.forward(record.withValue(event.report(total)));
  }

  public static void main(String[] args) throws Exception {
    String broker = args[0], input = args[1], output = args[2], application = "streams-" + output;
    // The input is keyed by user, so there is no repartition topic.
    var store =
        Stores.keyValueStoreBuilder(
            Stores.inMemoryKeyValueStore("totals"), Serdes.ByteArray(), TOTAL);
    if (Boolean.getBoolean("cache")) {
      store = store.withCachingEnabled();
    }
    Topology topology =
        new Topology()
            .addSource("events", input)
            .addProcessor("totals", Totals::new, "events")
            .addStateStore(store, "totals")
            .addSink("results", output, "totals");

    Properties settings = Driver.client(broker);
    settings.put("application.id", application);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("state.dir", args[3]);
    settings.put("commit.interval.ms", args[4]);
    settings.put("num.stream.threads", "2");
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("statestore.cache.max.bytes", "536870912");
    settings.put("producer.batch.size", "524288");
    settings.put("consumer.max.poll.records", "10000");
    settings.put("enable.metrics.push", "false");
    new KafkaStreams(topology, settings).start();

    if (args.length > 5) {
      try (Admin admin = Admin.create(Driver.client(broker))) {
        while (committed(admin, application) < Long.parseLong(args[5])) {
          Thread.sleep(250);
        }
      }
      // The output is committed. The shutdown is no part of the work.
      Runtime.getRuntime().halt(0);
    }
  }

  private static long committed(Admin admin, String group) throws Exception {
    var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    return offsets.values().stream().mapToLong(each -> each == null ? 0 : each.offset()).sum();
  }
}
