// Prints the new rows in a topic, with all compression undone.
// With Java 25, and kafka-clients and Jackson 3 on the class path: java Consume.java BROKERS TOPIC

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

static final JsonMapper JSON = JsonMapper.shared();

byte[] gunzip(byte[] bytes) throws IOException {
    try (var in = new GZIPInputStream(new ByteArrayInputStream(bytes))) {
        return in.readAllBytes();
    }
}

List<String> columns(Headers headers, String name) {
    Header header = headers.lastHeader(name);
    return header == null ? List.of() : List.of(JSON.readValue(header.value(), String[].class));
}

Optional<ObjectNode> newRow(byte[] value, Headers headers) throws IOException {
    if (value == null) {
        return Optional.empty();
    }
    boolean zipped = headers.lastHeader("__cdc.encoding") != null;
    JsonNode message = JSON.readTree(zipped ? gunzip(value) : value);
    JsonNode envelope = message.has("payload") ? message.get("payload") : message;
    if (!(envelope.get("after") instanceof ObjectNode row)) {
        return Optional.empty();
    }

    List<String> unavailable = columns(headers, "__cdc.unavailable");
    for (String column : columns(headers, "__cdc.compressed")) {
        if (row.hasNonNull(column) && !unavailable.contains(column)) {
            // For a bytea column, keep the bytes instead of decoding them.
            row.put(column, new String(gunzip(row.get(column).binaryValue()), UTF_8));
        }
    }
    return Optional.of(row);
}

void main(String[] args) throws IOException {
    var out = new PrintStream(System.out, true, UTF_8);
    Map<String, Object> settings = Map.of("bootstrap.servers", args[0],
            "group.id", "example-" + UUID.randomUUID(),
            "auto.offset.reset", "earliest", "enable.auto.commit", false);
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
        consumer.subscribe(List.of(args[1]));
        while (true) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                newRow(record.value(), record.headers()).ifPresent(out::println);
            }
        }
    }
}
