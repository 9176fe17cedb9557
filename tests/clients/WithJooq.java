import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import org.jooq.codegen.GenerationTool;
import org.jooq.impl.DSL;
import org.jooq.meta.jaxb.Configuration;
import org.jooq.meta.jaxb.Database;
import org.jooq.meta.jaxb.Generator;
import org.jooq.meta.jaxb.OnError;
import org.jooq.meta.jaxb.Target;

/** Prints the classes that jOOQ's code generator writes for the schema, and runs a query. */
public class WithJooq {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("org.jooq.no-logo", "true");
        System.setProperty("org.jooq.no-tips", "true");
        URI address = URI.create(arguments[0]);
        String[] login = (address.getUserInfo() + ":").split(":", -1);
        String url = "jdbc:postgresql://" + address.getHost() + ":" + address.getPort();
        try (Connection shop =
                DriverManager.getConnection(url + address.getPath(), login[0], login[1])) {
            generate(shop);
            var spending = DSL.using(shop)
                    .select(DSL.field("phone"), DSL.sum(DSL.field("total", Double.class)))
                    .from("customers")
                    .join("orders")
                    .on("customer_id = customers.id")
                    .groupBy(DSL.field("phone"))
                    .orderBy(1);
            System.out.print(spending.fetch().formatCSV());
        }
    }

    static void generate(Connection shop) throws Exception {
        Generator generator = new Generator()
                .withDatabase(new Database().withInputSchema("public"))
                .withTarget(new Target().withPackageName("shop").withDirectory("generated"));
        GenerationTool tool = new GenerationTool();
        tool.setConnection(shop);
        tool.run(new Configuration().withOnError(OnError.FAIL).withGenerator(generator));
        try (var paths = Files.walk(Path.of("generated"))) {
            for (Path path : paths.filter(Files::isRegularFile).sorted().toList()) {
                System.out.println("# " + path + "\n" + Files.readString(path));
            }
        }
    }
}
