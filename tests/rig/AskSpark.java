import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.DriverManager;

/**
 * Runs the statements on standard input, which are separated by NUL, and prints the last one's
 * rows. Each cell ends with the unit separator, and each row with the record separator.
 */
public class AskSpark {
  public static void main(String[] arguments) throws Exception {
    Class.forName("org.apache.hive.jdbc.HiveDriver");
    var out = new StringBuilder();
    try (var connection = DriverManager.getConnection("jdbc:" + arguments[0], "tests", "");
        var statement = connection.createStatement()) {
      for (var sql : new String(System.in.readAllBytes(), UTF_8).split("\0")) {
        out.setLength(0);
        if (!statement.execute(sql)) {
          continue;
        }
        var rows = statement.getResultSet();
        while (rows.next()) {
          for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
            var cell = rows.getString(column);
            out.append(cell == null ? "NULL" : cell).append((char) 0x1f);
          }
          out.append((char) 0x1e);
        }
      }
    }
    System.out.write(out.toString().getBytes(UTF_8));
    System.out.flush();
  }
}
