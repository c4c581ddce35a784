import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * {@code Oracle FIRST_SEED COUNT} prints that many scripts, with what the JDK did. Each starts with a line
 * {@code script SEED}. Every other line is a step, a tab, and what had changed by the next quiet point.
 */
final class Oracle {
  /** A script mostly waits for its threads to be scheduled, so a few run side by side. */
  private static final int AT_ONCE = 4;

  private Oracle() {}

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });
    long first = Long.parseLong(arguments[0]);
    ExecutorService drivers = Executors.newFixedThreadPool(AT_ONCE);
    Queue<Future<String>> transcripts = new ArrayDeque<>();
    for (int i = 0; i < Integer.parseInt(arguments[1]); i++) {
      long seed = first + i;
      transcripts.add(drivers.submit(() -> transcript(seed)));
    }
    drivers.shutdown();
    while (!transcripts.isEmpty()) System.out.print(transcripts.remove().get());
  }

  private static String transcript(long seed) {
    StringBuilder text = new StringBuilder("script " + seed + "\n");
    Runner runner = new Runner();
    Generator generator = new Generator(seed, runner);
    try {
      for (Step step = generator.next(); step != null; step = generator.next()) {
        text.append(step).append('\t').append(runner.take(step)).append('\n');
      }
    } catch (RuntimeException | AssertionError failure) {
      throw new AssertionError(text.toString(), failure);
    }
    return text.toString();
  }
}
