-- Without a shuffle or a sort, which is Spark's fastest way into a partitioned table.
ALTER TABLE bench.events SET TBLPROPERTIES (
  'write.distribution-mode' = 'none', 'write.spark.fanout.enabled' = 'true',
  'write.parquet.compression-codec' = 'zstd', 'write.parquet.compression-level' = '1'
);
-- So that Spark, and not Iceberg, fits the rows to the columns that are required.
ALTER TABLE bench.events UNSET TBLPROPERTIES ('write.spark.accept-any-schema');
CREATE TEMPORARY VIEW ready ($columns) USING json OPTIONS (path '$source');
INSERT INTO bench.events SELECT $values FROM ready;
