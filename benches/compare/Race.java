import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;

/**
 * Runs two queries by turns, reads every cell, and prints each run's milliseconds. The results must
 * be the same. Arguments: TIMES URL SQL URL SQL
 */
public class Race {
  public static void main(String[] arguments) throws Exception {
    Class.forName("org.apache.hive.jdbc.HiveDriver");
    int times = Integer.parseInt(arguments[0]);
    try (var one = DriverManager.getConnection("jdbc:" + arguments[1], "ana", "secret");
        var other = DriverManager.getConnection("jdbc:" + arguments[3], "ana", "")) {
      for (int round = -Math.max(1, times / 2); round < times; round++) {
        if (run(one, arguments[2], round >= 0) != run(other, arguments[4], round >= 0)) {
          throw new AssertionError("the results differ");
        }
      }
    }
  }

  /** Gives a hash of the rows that does not depend on their order. */
  static long run(Connection connection, String sql, boolean timed) throws SQLException {
    long started = System.nanoTime(), sum = 0;
    try (var statement = connection.createStatement()) {
      statement.setFetchSize(10_000);
      var rows = statement.executeQuery(sql);
      int width = rows.getMetaData().getColumnCount();
      while (rows.next()) {
        long hash = 1;
        for (int column = 1; column <= width; column++) {
          hash = hash * 31 + rows.getString(column).hashCode();
        }
        sum += hash * hash;
      }
    }
    if (timed) {
      System.out.println((System.nanoTime() - started) / 1e6);
    }
    return sum;
  }
}
