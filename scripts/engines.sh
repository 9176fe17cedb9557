# shellcheck shell=bash
# Where Trino and Spark are installed, and how each is configured. The run_ functions take over
# their process, and fill the current folder.
# shellcheck source=scripts/packages.sh
. "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

# A new name makes every checkout install again, so change it with the versions.
trino_prefix=$cache/trino-434
trino_483=$cache/trino-483-1
java_25=$cache/java-25
# PACTGATE_OTHER_VERSIONS puts Trino 483 and Spark 3.5 in the place of 434 and 4.1.
spark_version=${PACTGATE_OTHER_VERSIONS:+3.5}
spark_prefix=$cache/spark-${spark_version:=4.1}
spark_extras=$spark_prefix-jars-1
# shellcheck disable=SC2034  # The scripts that source this use it.
drivers=$cache/drivers-434

trino_home=$trino_prefix/opt/trino-server
spark_home=$spark_prefix/lib/python3.11/site-packages/pyspark

# The optimising compiler costs more than it gains in a run of a few minutes.
quick_jvm=-XX:TieredStopAtLevel=1

catalog_url() {
  echo "jdbc:postgresql://127.0.0.1:$PACTGATE_TEST_PORT/$(basename "$PACTGATE_TEST_WAREHOUSE")"
}

# usage: run_trino HTTP_PORT HTTPS_PORT
run_trino() {
  local keys=$PACTGATE_TEST_CERTIFICATES plugin
  mkdir -p etc/catalog plugin
  for plugin in iceberg memory postgresql password-authenticators; do
    ln -s "$trino_home/plugin/$plugin" plugin/
  done
  cat "$keys/localhost.key" "$keys/localhost.crt" >etc/server.pem
  openssl pkey -in "$keys/authority.key" -pubout -out etc/issuer.pem
  python3 - "$PACTGATE_TEST_TRINO_PASSWORD" >etc/passwords <<'PYTHON'
import hashlib, os, sys
salt = os.urandom(16)
digest = hashlib.pbkdf2_hmac("sha1", sys.argv[1].encode(), salt, 1000, 64)
print(f"pactgate:1000:{salt.hex()}:{digest.hex()}")
PYTHON
  cat >etc/password-authenticator.properties <<SETTINGS
password-authenticator.name=file
file.password-file=etc/passwords
SETTINGS
  cat >etc/config.properties <<SETTINGS
node.environment=pactgate
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
discovery.uri=http://127.0.0.1:$1
http-server.http.port=$1
http-server.https.enabled=true
http-server.https.port=$2
http-server.https.keystore.path=etc/server.pem
http-server.authentication.type=PASSWORD,JWT
http-server.authentication.jwt.key-file=etc/issuer.pem
http-server.authentication.allow-insecure-over-http=true
internal-communication.shared-secret=$(openssl rand -hex 32)
catalog.management=dynamic
# Otherwise Trino would itself stop a query that a test expects the proxy to stop.
query.client.timeout=30m
SETTINGS
  # For views, which Iceberg's JDBC catalog does not keep.
  echo connector.name=memory >etc/catalog/memory.properties
  cat >etc/catalog/lake.properties <<SETTINGS
connector.name=iceberg
iceberg.unique-table-location=false
iceberg.catalog.type=jdbc
iceberg.jdbc-catalog.catalog-name=lake
iceberg.jdbc-catalog.driver-class=org.postgresql.Driver
iceberg.jdbc-catalog.connection-url=$(catalog_url)
iceberg.jdbc-catalog.connection-user=postgres
iceberg.jdbc-catalog.default-warehouse-dir=file://$PACTGATE_TEST_WAREHOUSE
SETTINGS
  exec "$trino_prefix/lib/jvm/bin/java" -Xmx3g "$quick_jvm" -XX:ReservedCodeCacheSize=256m \
    -Djdk.attach.allowAttachSelf=true -Duser.timezone=UTC -Dfile.encoding=UTF-8 \
    -Dconfig=etc/config.properties -cp "$trino_home/lib/*" io.trino.server.TrinoServer
}

# usage: run_trino_483 PORT
run_trino_483() {
  exec "$java_25/lib/jvm/bin/java" -Xmx3g "$quick_jvm" -XX:ReservedCodeCacheSize=256m \
    --add-modules=jdk.incubator.vector -Djdk.attach.allowAttachSelf=true -Duser.timezone=UTC \
    -Djava.io.tmpdir="$PWD" -cp "$trino_483/*" "${root:?}/tests/rig/trino-483/RunTrino.java" \
    "$1" "$(catalog_url)" "$PACTGATE_TEST_WAREHOUSE"
}

# usage: run_spark MEMORY HIVE_SETTING...
run_spark() {
  local setting hive=()
  for setting in thrift.bind.host=127.0.0.1 "${@:2}"; do
    hive+=(--hiveconf "hive.server2.$setting")
  done
  cat >spark.conf <<SETTINGS
spark.master local[2]
spark.driver.memory $1
spark.driver.extraClassPath $spark_extras/*:$PWD/../classes
spark.driver.extraJavaOptions $quick_jvm -XX:ReservedCodeCacheSize=256m -Duser.timezone=UTC -Dfile.encoding=UTF-8
spark.local.dir $PWD
spark.ui.enabled false
spark.sql.shuffle.partitions 2
spark.sql.extensions org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,io.delta.sql.DeltaSparkSessionExtension
spark.sql.catalog.spark_catalog org.apache.spark.sql.delta.catalog.DeltaCatalog
spark.databricks.delta.snapshotPartitions 1
spark.sql.catalog.lake org.apache.iceberg.spark.SparkCatalog
spark.sql.catalog.lake.type jdbc
spark.sql.catalog.lake.uri $(catalog_url)
spark.sql.catalog.lake.jdbc.user postgres
spark.sql.catalog.lake.warehouse file://$PACTGATE_TEST_WAREHOUSE
SETTINGS
  exec env JAVA_HOME="$spark_prefix/lib/jvm" SPARK_HOME="$spark_home" SPARK_LOCAL_IP=127.0.0.1 \
    "$spark_home/bin/spark-submit" --properties-file spark.conf \
    --class org.apache.spark.sql.hive.thriftserver.HiveThriftServer2 spark-internal "${hive[@]}"
}

# usage: run_spark_over_https PORT
run_spark_over_https() {
  openssl pkcs12 -export -passout pass:keystore -out server.p12 \
    -inkey "$PACTGATE_TEST_CERTIFICATES/localhost.key" -in "$PACTGATE_TEST_CERTIFICATES/localhost.crt"
  # This transport ignores the bind address.
  cc -shared -fPIC -o loopback.so "${root:?}/tests/rig/loopback.c"
  export LD_PRELOAD=$PWD/loopback.so JAVA_TOOL_OPTIONS=-Djava.net.preferIPv4Stack=true
  run_spark 1g transport.mode=http "thrift.http.port=$1" thrift.http.path=cliservice \
    use.SSL=true "keystore.path=$PWD/server.p12" keystore.password=keystore \
    authentication=CUSTOM custom.authentication.class=OnePassword
}
