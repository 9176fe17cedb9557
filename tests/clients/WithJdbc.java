import java.math.BigDecimal;
import java.net.URI;
import java.sql.*;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.StringJoiner;

public class WithJdbc {
  // On the embedded engine, the columns that are cast are stored as text.
  static final String ORDERS =
      "select id, customer_id, paid, weight, total, due, placed, shipped, wait::interval,"
          + " token::uuid, details::jsonb, seal, sizes, labels from orders";
  static final String COLUMN =
      "column_name data_type type_name column_size decimal_digits is_nullable ordinal_position"
          + " remarks";
  static final String KEY =
      "pktable_name pkcolumn_name fktable_name fkcolumn_name key_seq update_rule delete_rule"
          + " fk_name pk_name";

  public static void main(String[] arguments) throws SQLException {
    URI url = URI.create(arguments[0]);
    String[] login = url.getUserInfo().split(":");
    String address = "jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath();
    try (Connection connection =
        DriverManager.getConnection(address, login[0], login.length > 1 ? login[1] : "")) {
      require(connection.isValid(60), "a valid connection");
      System.out.println(connection.getSchema() + " " + connection.getTransactionIsolation());
      browse(connection.getMetaData());
      repeat(connection);
      page(connection);
    }
  }

  static void browse(DatabaseMetaData catalog) throws SQLException {
    require(catalog.getCatalogs().next(), "catalogs");
    require(catalog.getTypeInfo().next(), "types");
    require(!catalog.getSQLKeywords().isEmpty(), "keywords");
    require(catalog.getMaxColumnNameLength() == 63, "the length of names");
    show("schemas", catalog.getSchemas(), "table_schem");
    show(
        "tables",
        catalog.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}),
        "table_schem table_name table_type remarks");
    for (String table : new String[] {"customers", "orders", "payroll"}) {
      show("columns of " + table, catalog.getColumns(null, "public", table, "%"), COLUMN);
      show("key", catalog.getPrimaryKeys(null, "public", table), "column_name key_seq pk_name");
      show("refers to", catalog.getImportedKeys(null, "public", table), KEY);
      show("referred to by", catalog.getExportedKeys(null, "public", table), KEY);
      show(
          "indexes",
          catalog.getIndexInfo(null, "public", table, false, true),
          "index_name non_unique ordinal_position column_name asc_or_desc");
    }
  }

  /** After five runs, the driver names the statement and asks for binary. */
  static void repeat(Connection connection) throws SQLException {
    String sql = ORDERS + " where id < ? and (total > ? or due < ? or paid is null) order by id";
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int run = 1; run <= 7; run++) {
        statement.setLong(1, 5);
        statement.setBigDecimal(2, new BigDecimal("10.5"));
        statement.setObject(3, LocalDate.of(2000, 1, run));
        show("run " + run, statement.executeQuery());
      }
      ResultSetMetaData columns = statement.getMetaData();
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        System.out.printf(
            "%s %s(%d,%d)%n",
            columns.getColumnLabel(i),
            columns.getColumnTypeName(i),
            columns.getPrecision(i),
            columns.getScale(i));
      }
    }
    sql = "select * from customers where id = any(?) and name <> ? order by id";
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setArray(1, connection.createArrayOf("int4", new Integer[] {1, 2, 3}));
      statement.setString(2, "");
      show("customers", statement.executeQuery());
    }
  }

  static void page(Connection connection) throws SQLException {
    connection.setReadOnly(true);
    connection.setAutoCommit(false);
    try (Statement pages = connection.createStatement();
        Statement other = connection.createStatement()) {
      pages.setFetchSize(3);
      ResultSet rows = pages.executeQuery(ORDERS + " order by id");
      Savepoint savepoint = connection.setSavepoint();
      for (String sql : new String[] {"select * from payroll", "select 1"}) {
        try {
          other.executeQuery(sql);
        } catch (SQLException error) {
          System.out.println(error.getSQLState());
        }
      }
      connection.rollback(savepoint);
      connection.releaseSavepoint(savepoint);
      show("pages that outlive a rollback to a later savepoint", rows);
    }
    connection.commit();
  }

  static void require(boolean holds, String what) {
    if (!holds) throw new AssertionError(what);
  }

  static void show(String title, ResultSet rows, String columns) throws SQLException {
    System.out.println("# " + title);
    while (rows.next()) {
      StringJoiner line = new StringJoiner("|");
      for (String column : columns.split(" ")) line.add(text(rows.getObject(column)));
      System.out.println(line);
    }
  }

  static void show(String title, ResultSet rows) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    StringJoiner names = new StringJoiner(" ");
    for (int i = 1; i <= columns.getColumnCount(); i++) names.add(columns.getColumnLabel(i));
    show(title, rows, names.toString());
  }

  static String text(Object value) throws SQLException {
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof Array array) return Arrays.toString((Object[]) array.getArray());
    return String.valueOf(value);
  }
}
