#!/bin/sh
# Snowplow's enriched events into the Lake Loader's table, with schemas from a folder.
set -eu
here=$(dirname "$0")

frazil load "$here/enriched.tsv" --iglu "$here/iglu" --table atomic.events --deduplicate-within 1d

frazil sql "
  SELECT event_name, contexts_com_example_product_1[1].sku AS sku,
         unstruct_event_com_example_checkout_1.order_total AS total
  FROM atomic.events ORDER BY collector_tstamp"

# One event names a schema that nobody has published. Its error is a bad row.
frazil sql "SELECT position, error ->> '$.data.failure[0].schemaKey' AS schema FROM atomic.events_dead_letters"
