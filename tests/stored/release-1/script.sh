#!/usr/bin/env bash
# What a user of release 1 runs each day. It never changes. Its arguments choose the catalog.
set -euo pipefail
input=s3://frazil-release-1/in

frazil load "$input/events/" --table shop.events --partition-by 'day(at)' --sort-by id \
  --schema 'amount decimal(9,2)' --property owner=shop --commit-interval 1m --json "$@"
frazil load "$input/events/" --table 'kinds.{kind}' --memory 256MiB --threads 2 "$@" >/dev/null
frazil load "$input/accounts/" --table shop.accounts --format csv --delimiter ';' --key id \
  --format-version 3 --json "$@"
frazil load "$input/accounts/" --table shop.latest --key id --deletes equality --json "$@"

cat >pipeline.sql <<SQL
CREATE SOURCE events FROM FILES ('$input/events/*.jsonl') FORMAT JSON;
CREATE SINK buys FROM (SELECT id, upper(kind) AS kind FROM events WHERE kind = 'buy')
  INTO ICEBERG (NAMESPACE 'shop', TABLE 'buys') WITH (COMMIT INTERVAL = '10s');
CREATE MATERIALIZED VIEW shop.totals AS
  SELECT kind, sum(amount) AS total FROM shop.events GROUP BY kind;
SQL
frazil check pipeline.sql "$@" >/dev/null
frazil run pipeline.sql --once --log-format json "$@" >/dev/null

frazil sql "
  CREATE VIEW IF NOT EXISTS shop.named AS SELECT id, name FROM shop.accounts;
  ALTER TABLE shop.events CREATE TAG IF NOT EXISTS first;
  ALTER TABLE shop.events SET PROPERTIES ('write.target-file-size-bytes' = '67108864');
  CALL system.rewrite_manifests('shop.events')" "$@" >/dev/null
frazil sql "SELECT count(*) AS accounts, max(name) AS last FROM shop.named" --output json "$@"
frazil maintain shop.accounts --json "$@"
frazil verify shop.accounts --json "$@"
