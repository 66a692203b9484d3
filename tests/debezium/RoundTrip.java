import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line of its input with a stock JsonConverter, and writes what that understood. */
public class RoundTrip {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, false, StandardCharsets.UTF_8);

        try (JsonConverter converter = new JsonConverter()) {
            converter.configure(Map.of(), false);
            for (String line; (line = input.readLine()) != null;) {
                SchemaAndValue read = converter.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
                output.writeBytes(converter.fromConnectData("topic", read.schema(), read.value()));
                output.println();
            }
        }
        output.flush();
    }
}
