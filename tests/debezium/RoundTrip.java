// Reads each line of its input with a stock JsonConverter, and writes what that understood.

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.connect.json.JsonConverter;

void main() throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));

    try (var output = new BufferedOutputStream(System.out); var converter = new JsonConverter()) {
        converter.configure(Map.of(), false);
        for (String line : input.readAllLines()) {
            var read = converter.toConnectData("topic", line.getBytes(UTF_8));
            output.write(converter.fromConnectData("topic", read.schema(), read.value()));
            output.write('\n');
        }
    }
}
