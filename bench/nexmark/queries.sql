-- The right answers, as DuckDB views over the file that the variable `input` names.

CREATE TABLE events AS FROM read_json(getvariable('input'), format = 'newline_delimited', columns = {
  person: 'STRUCT(id BIGINT, name TEXT, city TEXT, state TEXT, date_time TIMESTAMP)',
  auction: 'STRUCT(id BIGINT, item_name TEXT, description TEXT, initial_bid BIGINT, reserve BIGINT,
    date_time TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra TEXT)',
  bid: 'STRUCT(auction BIGINT, bidder BIGINT, price BIGINT, channel TEXT, url TEXT,
    date_time TIMESTAMP, extra TEXT)'
});
CREATE VIEW people AS SELECT unnest(person) FROM events WHERE person IS NOT NULL;
CREATE VIEW auctions AS SELECT unnest(auction) FROM events WHERE auction IS NOT NULL;
CREATE VIEW bids AS SELECT unnest(bid) FROM events WHERE bid IS NOT NULL;

CREATE MACRO spelled(instant) AS strftime(instant, '%Y-%m-%dT%H:%M:%S.%gZ');
CREATE MACRO window_start(instant, length) AS time_bucket(to_seconds(length), instant, TIMESTAMP '1970-01-01');
CREATE MACRO price_rank(price) AS CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END;

CREATE VIEW q0 AS SELECT auction, bidder, price, spelled(date_time) AS date_time, extra FROM bids;

CREATE VIEW q1 AS SELECT * REPLACE ((0.908 * price)::TEXT AS price) FROM q0;

CREATE VIEW q2 AS SELECT auction, price FROM bids WHERE auction % 123 = 0;

CREATE VIEW q3 AS
SELECT name, city, state, auctions.id
FROM auctions JOIN people ON seller = people.id
WHERE category = 10 AND state IN ('OR', 'ID', 'CA');

CREATE VIEW q4 AS
SELECT category, sum(highest) // count(*) AS average
FROM (
  SELECT category, max(price) AS highest
  FROM auctions JOIN bids ON id = auction AND bids.date_time BETWEEN auctions.date_time AND expires
  GROUP BY id, category
)
GROUP BY category;

CREATE VIEW q5 AS
SELECT auction, num
FROM (
  SELECT auction, window_start(date_time, 2) - to_seconds(back) AS opened, count(*) AS num
  FROM bids, range(0, 10, 2) AS slides(back)
  GROUP BY ALL
)
QUALIFY num = max(num) OVER (PARTITION BY opened);

CREATE VIEW q7 AS
SELECT auction, bidder, price, spelled(date_time) AS date_time, extra
FROM bids
QUALIFY price = max(price) OVER (PARTITION BY window_start(bids.date_time, 10));

CREATE VIEW q8 AS
SELECT DISTINCT people.id, name, spelled(window_start(people.date_time, 10)) AS start_time
FROM people JOIN auctions
  ON people.id = seller AND window_start(people.date_time, 10) = window_start(auctions.date_time, 10);

CREATE VIEW q9 AS
SELECT
  id, item_name, description, initial_bid, reserve, spelled(a.date_time) AS date_time,
  spelled(a.expires) AS expires, seller, category, a.extra,
  auction, bidder, price, spelled(b.date_time) AS bid_date_time, b.extra AS bid_extra
FROM auctions a JOIN bids b ON id = auction AND b.date_time BETWEEN a.date_time AND a.expires
QUALIFY row_number() OVER (PARTITION BY id ORDER BY price DESC, b.date_time, bidder DESC, b.extra DESC) = 1;

CREATE VIEW q11 AS
WITH marked AS (
  SELECT bidder, date_time, coalesce(date_time - lag(date_time) OVER own >= INTERVAL 10 SECONDS, true) AS opens
  FROM bids
  WINDOW own AS (PARTITION BY bidder ORDER BY date_time)
), numbered AS (
  SELECT *, sum(opens::INT) OVER (PARTITION BY bidder ORDER BY date_time) AS session FROM marked
)
SELECT
  bidder, count(*) AS bid_count, spelled(min(date_time)) AS start_time,
  spelled(max(date_time) + INTERVAL 10 SECONDS) AS end_time
FROM numbered
GROUP BY bidder, session;

CREATE VIEW q15 AS
SELECT
  date_time::DATE::TEXT AS day,
  count(*) AS total_bids,
  count(*) FILTER (price_rank(price) = 1) AS rank1_bids,
  count(*) FILTER (price_rank(price) = 2) AS rank2_bids,
  count(*) FILTER (price_rank(price) = 3) AS rank3_bids,
  count(DISTINCT bidder) AS total_bidders,
  count(DISTINCT bidder) FILTER (price_rank(price) = 1) AS rank1_bidders,
  count(DISTINCT bidder) FILTER (price_rank(price) = 2) AS rank2_bidders,
  count(DISTINCT bidder) FILTER (price_rank(price) = 3) AS rank3_bidders,
  count(DISTINCT auction) AS total_auctions,
  count(DISTINCT auction) FILTER (price_rank(price) = 1) AS rank1_auctions,
  count(DISTINCT auction) FILTER (price_rank(price) = 2) AS rank2_auctions,
  count(DISTINCT auction) FILTER (price_rank(price) = 3) AS rank3_auctions
FROM bids
GROUP BY day;

CREATE VIEW q17 AS
SELECT
  auction, date_time::DATE::TEXT AS day,
  count(*) AS total_bids,
  count(*) FILTER (price_rank(price) = 1) AS rank1_bids,
  count(*) FILTER (price_rank(price) = 2) AS rank2_bids,
  count(*) FILTER (price_rank(price) = 3) AS rank3_bids,
  min(price) AS min_price, max(price) AS max_price,
  sum(price) // count(*) AS avg_price, sum(price) AS sum_price
FROM bids
GROUP BY auction, day;

CREATE VIEW q18 AS
SELECT * REPLACE (spelled(date_time) AS date_time)
FROM bids
QUALIFY row_number() OVER (
  PARTITION BY bidder, auction
  ORDER BY bids.date_time DESC, price DESC, channel DESC, url DESC, extra DESC
) = 1;

CREATE VIEW q19 AS
SELECT * REPLACE (spelled(date_time) AS date_time), row_number() OVER (
  PARTITION BY auction
  ORDER BY price DESC, bidder DESC, channel DESC, url DESC, bids.date_time DESC, extra DESC
) AS rank_number
FROM bids
QUALIFY rank_number <= 10;

CREATE VIEW q20 AS
SELECT
  auction, bidder, price, channel, url, spelled(b.date_time) AS bid_date_time, b.extra AS bid_extra,
  item_name, description, initial_bid, reserve, spelled(a.date_time) AS auction_date_time,
  spelled(a.expires) AS expires, seller, category, a.extra AS auction_extra
FROM bids b JOIN auctions a ON auction = id
WHERE category = 10;
