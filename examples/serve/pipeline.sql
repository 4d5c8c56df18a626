-- HOOK_TOKEN=choose-one frazil serve examples/serve/pipeline.sql
-- curl -H 'Authorization: Bearer choose-one' -d '{"plan": "pro"}' localhost:6876/v1/ingest/signups
-- psql -h localhost -p 6875 -c 'SELECT * FROM app.signups_by_plan'

CREATE SECRET hook_token FROM ENV 'HOOK_TOKEN';

CREATE SOURCE signups (plan string) FROM WEBHOOK (TOKEN = SECRET hook_token)
  FORMAT JSON INCLUDE TIMESTAMP AS received_at;

CREATE SINK signups FROM signups
  INTO ICEBERG (NAMESPACE = 'app', TABLE = 'signups')
  WITH (COMMIT INTERVAL = '1s', PARTITION BY = (day(received_at)));

CREATE MATERIALIZED VIEW app.signups_by_plan WITH (COMMIT INTERVAL = '1s') AS
SELECT plan, count(*) AS signups FROM signups GROUP BY plan;

-- Give it a password with psql, so that the password is in no file.
CREATE ROLE analyst;
GRANT SELECT ON NAMESPACE app TO analyst;
