package peer.nexmark;

import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** An item on sale. */
public final class Auction extends Packed<Auction> {
  static final TypeInformation<Auction> TYPE = Types.VALUE(Auction.class);

  public long id;
  public String itemName = "";
  public String description = "";
  public long initialBid;
  public long reserve;
  public long dateTime;
  public long expires;
  public long seller;
  public long category;
  public String extra = "";

  @Override
  public void write(DataOutputView out) throws IOException {
    out.writeLong(id);
    writeText(out, itemName);
    writeText(out, description);
    out.writeLong(initialBid);
    out.writeLong(reserve);
    out.writeLong(dateTime);
    out.writeLong(expires);
    out.writeLong(seller);
    out.writeLong(category);
    writeText(out, extra);
  }

  @Override
  public void read(DataInputView in) throws IOException {
    id = in.readLong();
    itemName = readText(in);
    description = readText(in);
    initialBid = in.readLong();
    reserve = in.readLong();
    dateTime = in.readLong();
    expires = in.readLong();
    seller = in.readLong();
    category = in.readLong();
    extra = readText(in);
  }

  @Override
  public Auction copy() {
    Auction copy = new Auction();
    copyTo(copy);
    return copy;
  }

  @Override
  public void copyTo(Auction other) {
    other.id = id;
    other.itemName = itemName;
    other.description = description;
    other.initialBid = initialBid;
    other.reserve = reserve;
    other.dateTime = dateTime;
    other.expires = expires;
    other.seller = seller;
    other.category = category;
    other.extra = extra;
  }
}
