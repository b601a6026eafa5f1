package peer.nexmark;

import java.io.IOException;
import java.util.Comparator;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** An offer in an auction. */
public final class Bid extends Packed<Bid> {
  static final TypeInformation<Bid> TYPE = Types.VALUE(Bid.class);

  /** Field by field, which settles ties in a ranking. */
  static final Comparator<Bid> BY_FIELDS =
      Comparator.<Bid>comparingLong(bid -> bid.auction)
          .thenComparingLong(bid -> bid.bidder)
          .thenComparingLong(bid -> bid.price)
          .thenComparing(bid -> bid.channel)
          .thenComparing(bid -> bid.url)
          .thenComparingLong(bid -> bid.dateTime)
          .thenComparing(bid -> bid.extra);

  public long auction;
  public long bidder;
  public long price;
  public String channel = "";
  public String url = "";
  public long dateTime;
  public String extra = "";

  @Override
  public void write(DataOutputView out) throws IOException {
    out.writeLong(auction);
    out.writeLong(bidder);
    out.writeLong(price);
    writeText(out, channel);
    writeText(out, url);
    out.writeLong(dateTime);
    writeText(out, extra);
  }

  @Override
  public void read(DataInputView in) throws IOException {
    auction = in.readLong();
    bidder = in.readLong();
    price = in.readLong();
    channel = readText(in);
    url = readText(in);
    dateTime = in.readLong();
    extra = readText(in);
  }

  @Override
  public Bid copy() {
    Bid copy = new Bid();
    copyTo(copy);
    return copy;
  }

  @Override
  public void copyTo(Bid other) {
    other.auction = auction;
    other.bidder = bidder;
    other.price = price;
    other.channel = channel;
    other.url = url;
    other.dateTime = dateTime;
    other.extra = extra;
  }
}
