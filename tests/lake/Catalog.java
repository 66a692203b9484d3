import module java.base;
import module jdk.httpserver;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotAuthorizedException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.RESTCatalogProperties.SnapshotMode;
import org.apache.iceberg.rest.RESTSerializers;
import org.apache.iceberg.rest.requests.CreateNamespaceRequest;
import org.apache.iceberg.rest.requests.CreateTableRequest;
import org.apache.iceberg.rest.requests.UpdateTableRequest;

/**
 * Apache Iceberg's own catalog and reader, on loopback. The arguments are a port and a directory.
 *
 * <p>Files in the directory change what it does. With "token", requests need that. "refuse.T" fails
 * each commit to table T; "forget.T" applies the next one and then fails; and "hold.T" is renamed
 * to "held.T" by the next one, which waits until that is removed. "hide.T" answers the next load as
 * a proxy might, with a bare 404.
 */
public class Catalog {
  static final ObjectMapper JSON = new ObjectMapper();
  static final JdbcCatalog CATALOG = new JdbcCatalog();
  static Path directory;

  public static class LocalFiles implements FileIO {
    public InputFile newInputFile(String path) {
      return org.apache.iceberg.Files.localInput(path);
    }

    public OutputFile newOutputFile(String path) {
      return org.apache.iceberg.Files.localOutput(path);
    }

    public void deleteFile(String path) {
      new File(path).delete();
    }

    public Map<String, String> properties() {
      return Map.of();
    }
  }

  static void main(String[] arguments) throws Exception {
    directory = Path.of(arguments[1]);
    System.setProperty("sun.net.httpserver.nodelay", "true");
    JSON.setVisibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY);
    JSON.setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE);
    RESTSerializers.registerAll(JSON);
    CATALOG.initialize("test", Map.of(
        "uri", "jdbc:sqlite:" + directory + "/catalog.db", "clients", "1",
        "warehouse", directory + "/warehouse", "io-impl", LocalFiles.class.getName()));

    var server = HttpServer.create(
        new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/", Catalog::serve);
    server.start();
  }

  static void serve(HttpExchange exchange) throws IOException {
    int status = 200;
    Object answer;
    try {
      answer = answer(exchange, exchange.getRequestBody().readAllBytes());
    } catch (FileNotFoundException _) {
      status = 404;
      answer = "no such page";
    } catch (Exception e) {
      status = switch (e) {
        case NotAuthorizedException _ -> 401;
        case NoSuchTableException _, NoSuchNamespaceException _ -> 404;
        case CommitFailedException _, AlreadyExistsException _ -> 409;
        default -> 500;
      };
      answer = Map.of("error", Map.of(
          "message", e.toString(), "type", e.getClass().getSimpleName(), "code", status));
      if (status == 500) {
        e.printStackTrace();
      }
    }
    byte[] body = JSON.writeValueAsBytes(answer);
    exchange.sendResponseHeaders(status, body.length);
    exchange.getResponseBody().write(body);
    exchange.close();
  }

  static Object answer(HttpExchange exchange, byte[] body) throws Exception {
    String[] path = Arrays.stream(exchange.getRequestURI().getRawPath().split("/"))
        .map(part -> URLDecoder.decode(part, StandardCharsets.UTF_8)).toArray(String[]::new);
    Path token = directory.resolve("token");

    if (path[1].equals("rows")) {
      return rows(TableIdentifier.of(path[2], path[3]));
    }
    if (path[2].equals("oauth")) {
      if (!new String(body).startsWith(
          "grant_type=client_credentials&client_id=loader&client_secret=open%20sesame&")) {
        throw new NotAuthorizedException("unknown client");
      }
      return Map.of("access_token", Files.readString(token), "token_type", "bearer");
    }
    if (Files.exists(token) && !("Bearer " + Files.readString(token))
        .equals(exchange.getRequestHeaders().getFirst("Authorization"))) {
      throw new NotAuthorizedException("unknown token");
    }
    if (path[2].equals("config")) {
      return Map.of("defaults", Map.of(), "overrides", Map.of("prefix", "shelf"));
    }
    return call(exchange.getRequestMethod(), Arrays.copyOfRange(path, 4, path.length), body);
  }

  /** The path is what follows /v1/shelf/namespaces. */
  static Object call(String method, String[] path, byte[] body) throws Exception {
    if (path.length == 0) {
      return CatalogHandlers.createNamespace(
          CATALOG, JSON.readValue(body, CreateNamespaceRequest.class));
    }
    if (path.length == 1) {
      return CatalogHandlers.loadNamespace(CATALOG, Namespace.of(path[0]));
    }
    if (path.length == 2) {
      return CatalogHandlers.createTable(
          CATALOG, Namespace.of(path[0]), JSON.readValue(body, CreateTableRequest.class));
    }
    var table = TableIdentifier.of(path[0], path[2]);
    if (method.equals("GET") && Files.deleteIfExists(directory.resolve("hide." + table))) {
      throw new FileNotFoundException();
    }
    return switch (method) {
      case "GET" -> CatalogHandlers.loadTable(CATALOG, table, SnapshotMode.ALL);
      case "DELETE" -> CATALOG.dropTable(table, false);
      default -> commit(table, JSON.readValue(body, UpdateTableRequest.class));
    };
  }

  static Object commit(TableIdentifier table, UpdateTableRequest request) throws Exception {
    File held = directory.resolve("held." + table).toFile();
    if (directory.resolve("hold." + table).toFile().renameTo(held)) {
      while (held.exists()) {
        Thread.sleep(10);
      }
    }
    if (Files.exists(directory.resolve("refuse." + table))) {
      throw new IllegalStateException("refused on purpose");
    }
    Object answer = CatalogHandlers.updateTable(CATALOG, table, request);
    if (Files.deleteIfExists(directory.resolve("forget." + table))) {
      throw new IllegalStateException("forgotten on purpose");
    }
    return answer;
  }

  /** Whole numbers and booleans are JSON's, and the rest is Java's text. */
  static Object rows(TableIdentifier name) throws Exception {
    var table = CATALOG.loadTable(name);
    List<Object> rows = new ArrayList<>();
    try (var records = IcebergGenerics.read(table).build()) {
      for (var record : records) {
        Map<String, Object> row = new LinkedHashMap<>();
        for (var field : table.schema().columns()) {
          Object value = record.getField(field.name());
          boolean isPlain = value == null || value instanceof Integer || value instanceof Long
              || value instanceof Boolean;
          row.put(field.name(), isPlain ? value : value.toString());
        }
        rows.add(row);
      }
    }
    return rows;
  }
}
