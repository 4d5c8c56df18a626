CREATE TEMPORARY VIEW clicks (
  event_id string, event_time timestamp, user_id bigint, visit_id string, event_type string,
  url string, referrer string, user_agent string, country string, is_mobile boolean,
  duration_ms bigint, amount double, geo struct<city string, lat double, lon double>,
  tags array<string>
) USING json OPTIONS (path '$source');
INSERT INTO bench.clicks SELECT * FROM clicks;
