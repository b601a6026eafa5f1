package peer.nexmark;

/** Queries send on only the fields that they use, so it needs no serializer of its own. */
public final class Person {
  public long id;
  public String name = "";
  public String emailAddress = "";
  public String creditCard = "";
  public String city = "";
  public String state = "";
  public long dateTime;
  public String extra = "";
}
