import io.trino.plugin.iceberg.IcebergPlugin;
import io.trino.plugin.memory.MemoryPlugin;
import io.trino.server.testing.TestingTrinoServer;
import java.util.Map;

/** Trino with its default settings. Arguments: its port, the catalog's JDBC URL, the warehouse. */
public class RunTrino {
    public static void main(String[] arguments) throws Exception {
        var server = TestingTrinoServer.builder()
                .setProperties(Map.of(
                        "http-server.http.port", arguments[0],
                        "query.client.timeout", "30m",
                        "query.max-history", "100000",
                        "query.max-memory-per-node", "1GB"))
                .build();
        server.installPlugin(new MemoryPlugin());
        server.installPlugin(new IcebergPlugin());
        server.createCatalog("memory", "memory", Map.of());
        server.createCatalog("lake", "iceberg", Map.of(
                "fs.local.enabled", "true",
                "local.location", "/",
                "iceberg.unique-table-location", "false",
                "iceberg.catalog.type", "jdbc",
                "iceberg.jdbc-catalog.catalog-name", "lake",
                "iceberg.jdbc-catalog.driver-class", "org.postgresql.Driver",
                "iceberg.jdbc-catalog.connection-url", arguments[1],
                "iceberg.jdbc-catalog.connection-user", "postgres",
                "iceberg.jdbc-catalog.default-warehouse-dir", "file://" + arguments[2]));
        System.out.println("SERVER STARTED");
        Thread.currentThread().join();
    }
}
