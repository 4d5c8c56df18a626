-- Enriched and failed events from Kinesis into S3 and Glue. See docs/snowplow-on-aws.md.
CREATE CONNECTION aws TO AWS (
  REGION = 'us-east-1',
  ASSUME ROLE ARN = 'arn:aws:iam::123456789012:role/frazil'
);
CREATE CONNECTION lake TO ICEBERG CATALOG (
  CATALOG TYPE = 'GLUE',
  ACCOUNT ID = '123456789012',
  WAREHOUSE = 's3://my-bucket/lake',
  AWS CONNECTION = aws
);
CREATE CONNECTION iglu TO IGLU (RESOLVER = 'resolver.json');

CREATE SOURCE enriched FROM KINESIS CONNECTION aws (STREAM = 'enriched-stream')
  FORMAT SNOWPLOW USING IGLU CONNECTION iglu;
CREATE SINK events FROM enriched
  INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'my_database', TABLE = 'events')
  WITH (COMMIT INTERVAL = '1m');

CREATE SOURCE failed FROM KINESIS CONNECTION aws (STREAM = 'failed-stream')
  FORMAT SNOWPLOW USING IGLU CONNECTION iglu;
CREATE SINK failed_events FROM failed
  INTO ICEBERG CATALOG CONNECTION lake (NAMESPACE = 'my_database', TABLE = 'failed_events')
  WITH (COMMIT INTERVAL = '1m');
