package peer;

import java.util.Map;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.base.array.LongPrimitiveArraySerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * A count and a sum per user, reported at the end of input. It is an operator because a process
 * function would need a timer per user, and every checkpoint would carry those.
 */
final class Totals extends AbstractStreamOperator<String>
    implements OneInputStreamOperator<Tuple2<String, Long>, String>, BoundedOneInput {
  private final ValueStateDescriptor<long[]> descriptor =
      new ValueStateDescriptor<>("totals", LongPrimitiveArraySerializer.INSTANCE);
  private transient ValueState<long[]> totals;

  static DataStream<String> rows(StreamExecutionEnvironment env, Map<String, String> flags) {
    return ByUser.amounts(Events.read(env, flags.get("--input")))
        .transform("totals", Types.STRING, new Totals());
  }

  @Override
  public void open() throws Exception {
    super.open();
    totals = getPartitionedState(descriptor);
  }

  @Override
  public void processElement(StreamRecord<Tuple2<String, Long>> event) throws Exception {
    long[] total = totals.value();
    if (total == null) {
      total = new long[2];
    }
    total[0]++;
    total[1] += event.getValue().f1;
    totals.update(total);
  }

  @Override
  public void endInput() throws Exception {
    StreamRecord<String> row = new StreamRecord<>(null);
    this.<String>getKeyedStateBackend()
        .applyToAllKeys(
            VoidNamespace.INSTANCE,
            VoidNamespaceSerializer.INSTANCE,
            descriptor,
            (user, total) ->
                output.collect(
                    row.replace(Results.closeWithTotal(Results.row(user), total.value()))));
  }
}
