// Prints the new rows in a topic, with all compression undone.
// With kafka-clients and jackson-databind on the class path: java Consume.java BROKERS TOPIC

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.zip.GZIPInputStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

public class Consume {
    static final ObjectMapper JSON = new ObjectMapper();

    static byte[] gunzip(byte[] bytes) throws IOException {
        try (var in = new GZIPInputStream(new ByteArrayInputStream(bytes))) {
            return in.readAllBytes();
        }
    }

    static List<String> columns(Headers headers, String name) throws IOException {
        Header header = headers.lastHeader(name);
        return header == null ? List.of() : List.of(JSON.readValue(header.value(), String[].class));
    }

    static JsonNode newRow(byte[] value, Headers headers) throws IOException {
        boolean zipped = headers.lastHeader("__cdc.encoding") != null;
        JsonNode message = JSON.readTree(zipped ? gunzip(value) : value);
        JsonNode row = (message.has("payload") ? message.get("payload") : message).get("after");

        List<String> unavailable = columns(headers, "__cdc.unavailable");
        for (String column : columns(headers, "__cdc.compressed")) {
            if (row.hasNonNull(column) && !unavailable.contains(column)) {
                // For a bytea column, keep the bytes instead of decoding them.
                byte[] bytes = gunzip(Base64.getDecoder().decode(row.get(column).asText()));
                ((ObjectNode) row).put(column, new String(bytes, UTF_8));
            }
        }
        return row;
    }

    public static void main(String[] args) throws IOException {
        var out = new PrintStream(System.out, true, UTF_8);
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0],
                "group.id", "example-" + UUID.randomUUID(),
                "auto.offset.reset", "earliest", "enable.auto.commit", false);
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(args[1]));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    JsonNode row = record.value() == null ? null : newRow(record.value(), record.headers());
                    if (row != null && !row.isNull()) {
                        out.println(row);
                    }
                }
            }
        }
    }
}
