import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;

/** What has been observed, as keys and values. A transcript holds the changes at each quiet point. */
final class Notes {
  private final Map<String, String> values = new HashMap<>();
  private final Map<String, String> changes = new TreeMap<>();

  synchronized void set(String key, Object value) {
    String text = value.toString();
    if (!text.equals(values.put(key, text))) changes.put(key, text);
  }

  synchronized String get(String key) {
    return values.getOrDefault(key, "");
  }

  synchronized void count(String key) {
    set(key, Integer.parseInt(values.getOrDefault(key, "0")) + 1);
  }

  synchronized String takeChanges() {
    StringJoiner line = new StringJoiner(" ");
    changes.forEach((key, value) -> line.add(key + "=" + value));
    changes.clear();
    return line.toString();
  }
}
