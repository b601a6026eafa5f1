package peer.nexmark;

import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Merges by key, and reports at the end of input. As an operator, it needs no timer per key. */
final class AtEnd<T> extends AbstractStreamOperator<T>
    implements OneInputStreamOperator<T, T>, BoundedOneInput {
  private final ValueStateDescriptor<T> descriptor;
  private final Fold.Merge<T> merge;
  private transient ValueState<T> merged;

  AtEnd(TypeInformation<T> type, Fold.Merge<T> merge) {
    this.descriptor = new ValueStateDescriptor<>("merged", type);
    this.merge = merge;
  }

  @Override
  public void open() throws Exception {
    super.open();
    merged = getPartitionedState(descriptor);
  }

  @Override
  public void processElement(StreamRecord<T> record) throws Exception {
    T known = merged.value();
    merged.update(known == null ? record.getValue() : merge.of(known, record.getValue()));
  }

  @Override
  public void endInput() throws Exception {
    StreamRecord<T> record = new StreamRecord<>(null);
    this.<Long>getKeyedStateBackend()
        .applyToAllKeys(
            VoidNamespace.INSTANCE,
            VoidNamespaceSerializer.INSTANCE,
            descriptor,
            (key, state) -> output.collect(record.replace(state.value())));
  }
}
