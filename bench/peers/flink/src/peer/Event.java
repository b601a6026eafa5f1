package peer;

/** One input line, as a Flink POJO. */
public final class Event {
  public long id;
  public long time;
  public String user;
  public String item;
  public long amount;
}
