import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Postgres's JDBC driver. It answers each line of JSON on standard input with a line. */
public final class JdbcTool {
  /** `sql` is a statement; or "tables" or "columns", with a schema as the parameter. */
  public record Request(String url, String sql, List<Object> parameters, int fetchSize) {}

  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<String, Connection> CONNECTIONS = new HashMap<>();

  private static List<List<String>> rowsOf(ResultSet results) throws SQLException {
    List<List<String>> rows = new ArrayList<>();
    while (results.next()) {
      List<String> row = new ArrayList<>();
      for (int i = 1; i <= results.getMetaData().getColumnCount(); i++) {
        Object value = results.getObject(i);
        row.add(value == null ? null : value.toString());
      }
      rows.add(row);
    }
    return rows;
  }

  private static Object run(Request request) throws SQLException {
    Connection connection = CONNECTIONS.get(request.url);
    if (connection == null || !connection.isValid(60)) {
      connection = DriverManager.getConnection(request.url);
      CONNECTIONS.put(request.url, connection);
    }
    DatabaseMetaData about = connection.getMetaData();
    if (request.sql.equals("tables")) {
      return rowsOf(about.getTables(null, (String) request.parameters.get(0), "%", null));
    }
    if (request.sql.equals("columns")) {
      return rowsOf(about.getColumns(null, (String) request.parameters.get(0), "%", "%"));
    }
    // The driver fetches in parts only within a transaction.
    connection.setAutoCommit(request.fetchSize == 0);
    try (PreparedStatement statement = connection.prepareStatement(request.sql)) {
      statement.setFetchSize(request.fetchSize);
      for (int i = 0; i < request.parameters.size(); i++) {
        statement.setObject(i + 1, request.parameters.get(i));
      }
      return statement.execute() ? rowsOf(statement.getResultSet()) : List.of();
    }
  }

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> reply;
      try {
        reply = Map.of("rows", run(JSON.readValue(line, Request.class)));
      } catch (SQLException error) {
        reply = Map.of("error", error.getMessage(), "sqlstate", "" + error.getSQLState());
      }
      output.println(JSON.writeValueAsString(reply));
    }
  }
}
