package peer.nexmark;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.CopyableValue;

/** A record that serializes itself, with no reflection, and with its text copied in bulk. */
public abstract class Packed<T> implements CopyableValue<T> {
  @Override
  public int getBinaryLength() {
    return -1;
  }

  @Override
  public void copy(DataInputView in, DataOutputView out) throws IOException {
    read(in);
    write(out);
  }

  static void writeText(DataOutputView out, String text) throws IOException {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  static String readText(DataInputView in) throws IOException {
    int length = in.readInt();
    if (length == 0) {
      return "";
    }
    byte[] bytes = new byte[length];
    in.readFully(bytes);
    return new String(bytes, StandardCharsets.UTF_8);
  }
}
