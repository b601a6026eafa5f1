package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Feeds and reads the topics of both contenders: {@code Driver COMMAND BROKER ...}. */
public final class Driver {
  private static final int PARTITIONS = 2;
  private static final int DELAY_USERS = 1000;

  private final String broker;
  private long rows;
  private long digest;

  private Driver(String broker) {
    this.broker = broker;
  }

  public static void main(String[] args) throws Exception {
    Driver driver = new Driver(args[1]);
    switch (args[0]) {
      case "create" -> driver.create(Arrays.copyOfRange(args, 2, args.length));
      case "load" -> driver.load(args[2], Path.of(args[3]));
      case "digest" -> driver.digest(args[2]);
      case "delay" ->
          driver.delay(args[2], args[3], Integer.parseInt(args[4]), Integer.parseInt(args[5]));
      default -> throw new IllegalArgumentException("choose create, load, digest or delay");
    }
  }

  static Properties client(String broker) {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", broker);
    return settings;
  }

  private void create(String[] topics) throws Exception {
    try (Admin admin = Admin.create(client(broker))) {
      var wanted = Arrays.stream(topics).map(name -> new NewTopic(name, PARTITIONS, (short) 1));
      admin.createTopics(wanted.toList()).all().get();
    }
  }

  /** Sends a file's lines, keyed by user, and prints the digest that the output must have. */
  private void load(String topic, Path file) throws Exception {
    Map<String, long[]> totals = new HashMap<>();
    try (var producer = producer(20);
        var lines = Files.newBufferedReader(file)) {
      for (String line; (line = lines.readLine()) != null; ) {
        byte[] value = line.getBytes(UTF_8);
        Event event = Event.parse(value);
        long[] total = totals.computeIfAbsent(event.user, user -> new long[2]);
        total[0]++;
        total[1] += event.amount;
        byte[] key = event.user.getBytes(UTF_8);
        count(key, event.report(total));
        producer.send(new ProducerRecord<>(topic, key, value));
      }
    }
    System.out.printf("%d %016x%n", rows, digest);
  }

  /** Prints a digest of what a read-committed consumer sees, in any order. */
  private void digest(String topic) throws Exception {
    Map<TopicPartition, Long> ends;
    try (var uncommitted = consumer(topic, "read_uncommitted")) {
      ends = uncommitted.endOffsets(uncommitted.assignment());
    }
    try (var consumer = consumer(topic, "read_committed")) {
      while (ends.keySet().stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
        consumer.poll(Duration.ofMillis(100)).forEach(each -> count(each.key(), each.value()));
      }
    }
    System.out.printf("%d %016x%n", rows, digest);
  }

  private void count(byte[] key, byte[] value) {
    long hash = 0;
    for (byte[] bytes : List.of(key, value)) {
      for (byte each : bytes) {
        hash = Long.rotateLeft((hash ^ each) * 0x9e3779b97f4a7c15L, 29);
      }
    }
    rows++;
    digest += hash;
  }

  /**
   * Sends events at a steady rate, and prints the median and 99th percentile of the milliseconds
   * until each one's result is read. The first half warms up, and does not count.
   */
  private void delay(String input, String output, int perSecond, int seconds) throws Exception {
    int events = perSecond * seconds;
    AtomicLongArray sent = new AtomicLongArray(events);
    long[] delays = new long[events];
    Thread sender = new Thread(() -> send(input, sent, perSecond));
    sender.setDaemon(true);
    try (var consumer = consumer(output, "read_committed")) {
      sender.start();
      long deadline = System.nanoTime() + Duration.ofSeconds(seconds + 120).toNanos();
      for (int seen = 0; seen < events; ) {
        if (System.nanoTime() > deadline) {
          throw new IllegalStateException(seen + " of " + events + " results came");
        }
        var records = consumer.poll(Duration.ofMillis(100));
        long now = System.nanoTime();
        for (var record : records) {
          // Users take turns and each amount is 1, so the sum tells which event this is.
          String value = new String(record.value(), UTF_8);
          int sum = Integer.parseInt(value, value.lastIndexOf(':') + 1, value.length() - 1, 10);
          int event = (sum - 1) * DELAY_USERS + Integer.parseInt(new String(record.key(), UTF_8));
          if (delays[event] != 0) {
            throw new IllegalStateException("event " + event + " has two results");
          }
          delays[event] = now - sent.get(event);
          seen++;
        }
      }
    }
    long[] warm = Arrays.stream(delays, events / 2, events).sorted().toArray();
    System.out.println(warm[warm.length / 2] / 1e6 + " " + warm[warm.length / 100 * 99] / 1e6);
  }

  private void send(String topic, AtomicLongArray sent, int perSecond) {
    try (var producer = producer(1)) {
      producer.partitionsFor(topic);
      long began = System.nanoTime();
      for (int id = 0; id < sent.length(); id++) {
        // Delays count from when an event was due, so that a stalled sender hides none.
        long due = began + id * 1_000_000_000L / perSecond;
        for (long early; (early = due - System.nanoTime()) > 0; ) {
          LockSupport.parkNanos(Math.max(early, 1_000_000));
        }
        sent.set(id, due);
        String user = Integer.toString(id % DELAY_USERS);
        String time = Instant.ofEpochMilli(System.currentTimeMillis()).toString();
        String value =
            "{\"id\":" + id + ",\"time\":\"" + time + "\",\"user\":\"" + user + "\",\"amount\":1}";
        producer.send(new ProducerRecord<>(topic, user.getBytes(UTF_8), value.getBytes(UTF_8)));
      }
    }
  }

  private KafkaProducer<byte[], byte[]> producer(int lingerMillis) {
    Properties settings = client(broker);
    settings.put("batch.size", "262144");
    settings.put("linger.ms", lingerMillis);
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  private KafkaConsumer<byte[], byte[]> consumer(String topic, String isolation) {
    Properties settings = client(broker);
    settings.put("isolation.level", isolation);
    settings.put("auto.offset.reset", "earliest");
    settings.put("max.poll.records", "10000");
    var bytes = new ByteArrayDeserializer();
    var consumer = new KafkaConsumer<>(settings, bytes, bytes);
    var partitions = IntStream.range(0, PARTITIONS).mapToObj(n -> new TopicPartition(topic, n));
    consumer.assign(partitions.toList());
    return consumer;
  }
}
