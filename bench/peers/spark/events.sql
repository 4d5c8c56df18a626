-- Without a shuffle or a sort, which is Spark's fastest way into a partitioned table.
ALTER TABLE bench.events SET TBLPROPERTIES (
  'write.distribution-mode' = 'none', 'write.spark.fanout.enabled' = 'true',
  'write.parquet.compression-codec' = 'zstd', 'write.parquet.compression-level' = '1'
);
SET `spark.sql.iceberg.check-nullability` = false;
CREATE TEMPORARY VIEW ready ($columns) USING json OPTIONS (path '$source');
INSERT INTO bench.events SELECT $values FROM ready;
