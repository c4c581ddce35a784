import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;

/** The JDK's side of protocol.hpp. One JVM serves a workload's warm-up and all its samples. */
final class Serve {
  interface Scenario {
    Outcome run(Shape shape) throws Exception;
  }

  record Shape(int workers, int size, int callers, long steps, boolean uneven, long pause, long repeats) {
    static Shape of(Map<String, Double> fields) {
      return new Shape(
          fields.getOrDefault("workers", 1.0).intValue(),
          fields.getOrDefault("size", 1.0).intValue(),
          fields.getOrDefault("callers", 1.0).intValue(),
          fields.getOrDefault("steps", 0.0).longValue(),
          fields.getOrDefault("uneven", 0.0) != 0,
          fields.getOrDefault("pause", 0.0).longValue(),
          fields.getOrDefault("repeats", 1.0).longValue());
    }
  }

  record Outcome(long operations, Map<String, Long> figures) {
    Outcome(long operations) {
      this(operations, Map.of());
    }
  }

  /** Pools start their threads on first use, so those that a workload leaves alone cost nothing. */
  private static Map<String, Map<String, Scenario>> catalog(int workers) {
    var scheduler = new ScheduledThreadPoolExecutor(workers);
    scheduler.setRemoveOnCancelPolicy(true);
    var fixed = Executors.newFixedThreadPool(workers);
    var threadPool = new Pools(fixed).scenarios();
    threadPool.putAll(new Tasks(fixed).scenarios());
    threadPool.putAll(Saturation.scenarios(workers));
    threadPool.put("timeouts", shape -> Timeouts.run(scheduler, shape));

    var pool = new ForkJoinPool(workers);
    var forkJoin = new Pools(pool).scenarios();
    forkJoin.putAll(new Tasks(pool).scenarios());
    forkJoin.putAll(new Trees(pool).scenarios());
    // ForkJoinPool schedules from JDK 25 on.
    if ((Object) pool instanceof ScheduledExecutorService timers) {
      forkJoin.put("timeouts", shape -> Timeouts.run(timers, shape));
    }
    return Map.of("jdk-pool", threadPool, "jdk-forkjoin", forkJoin);
  }

  private static void list() {
    System.out.println("JDK " + System.getProperty("java.version"));
    catalog(1).forEach((name, scenarios) -> scenarios.keySet().forEach(s -> System.out.println(name + " " + s)));
  }

  private static void serve(String contestant) throws Exception {
    var requests = new BufferedReader(new InputStreamReader(System.in));
    Map<String, Scenario> scenarios = null;
    for (String line; (line = requests.readLine()) != null; ) {
      String[] words = line.split("[ =]");
      var fields = new HashMap<String, Double>();
      for (int i = 1; i < words.length; i += 2) fields.put(words[i], Double.valueOf(words[i + 1]));
      Shape shape = Shape.of(fields);
      if (scenarios == null) scenarios = catalog(shape.workers()).get(contestant);

      long start = System.nanoTime();
      Outcome outcome = scenarios.get(words[0]).run(shape);
      long wall = System.nanoTime() - start;

      var reply = new StringBuilder("ok operations=").append(outcome.operations()).append(" wall=").append(wall);
      outcome.figures().forEach((name, value) -> reply.append(' ').append(name).append('=').append(value));
      System.out.println(reply);
    }
  }

  public static void main(String[] args) throws Exception {
    // Exiting by hand, because a pool's threads would keep the JVM alive.
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          System.exit(1);
        });
    if (args[0].equals("--list")) {
      list();
    } else {
      serve(args[0]);
    }
    System.exit(0);
  }
}
