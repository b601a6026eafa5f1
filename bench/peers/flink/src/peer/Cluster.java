package peer;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;

/** Flink's settings. A flag such as {@code -Dsome.option value} overrides any of them. */
public final class Cluster {
  /** The arguments from an index on, as flags with their values. */
  public static Map<String, String> flags(String[] args, int from) {
    Map<String, String> flags = new HashMap<>();
    for (int i = from; i + 1 < args.length; i += 2) {
      flags.put(args[i], args[i + 1]);
    }
    return flags;
  }

  public static Configuration configure(Map<String, String> flags) throws Exception {
    Path state = Path.of(flags.get("--state")).toAbsolutePath();
    Configuration config = new Configuration();
    for (String option :
        new String[] {
          "jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host",
          "taskmanager.host", "rest.bind-address", "rest.address"
        }) {
      config.setString(option, "127.0.0.1");
    }
    config.setString("rest.bind-port", "0");
    config.setString("io.tmp.dirs", Files.createDirectories(state.resolve("work")).toString());
    config.setString("restart-strategy.type", "none");
    // A long collection must not look like a lost task manager.
    config.setString("heartbeat.timeout", "30min");
    // Now and then a finished reader hangs as it closes, for all of this time: 30,000 ms by default.
    config.setString("source.reader.close.timeout", "50");

    config.setString("parallelism.default", flags.get("--workers"));
    config.setString("pipeline.object-reuse", "true");
    // Fail rather than fall back on Kryo, which is slow.
    config.setString("pipeline.generic-types", "false");

    config.setString("execution.checkpointing.interval", flags.get("--commit-every"));
    config.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
    config.setString("execution.checkpointing.dir", state.resolve("checkpoints").toUri().toString());

    config.setString("state.backend.type", flags.get("--backend"));
    if (flags.get("--backend").equals("rocksdb")) {
      config.setString("execution.checkpointing.incremental", "true");
      config.setString("taskmanager.memory.managed.size", flags.get("--managed-memory"));
      config.setString("state.backend.rocksdb.use-bloom-filter", "true");
      config.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
    }

    flags.forEach(
        (flag, value) -> {
          if (flag.startsWith("-D")) {
            config.setString(flag.substring(2), value);
          }
        });
    return config;
  }
}
