import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongFunction;
import java.util.function.ToLongFunction;

/** The counterpart of scenarios/tasks.hpp, with cancellation and the completion service. */
record Tasks(ExecutorService pool) {
  private static final String PADDING = " ".repeat(100);

  /** Without a stack trace, as in C++. */
  @SuppressWarnings("serial")
  private static final class Failure extends RuntimeException {
    Failure() {
      super("this task fails", null, false, false);
    }
  }

  private record Spawning(ExecutorService pool, int children, long number, long last) implements Runnable {
    @Override
    public void run() {
      long first = children * (number - 1) + 2;
      for (long child = first; child < first + children && child <= last; ++child) {
        pool.execute(new Spawning(pool, children, child, last));
      }
      Tally.add(number);
    }
  }

  Map<String, Serve.Scenario> scenarios() {
    return Map.of(
        "largeCapture", shape -> batch(shape, Tasks::largeCapture, result -> result),
        "largeResult", shape -> batch(shape, number -> () -> kibibyte(number), Tasks::mean),
        "strings", shape -> batch(shape, Tasks::strings, Tasks::numberIn),
        "throwing", this::throwing,
        "cancelQueued", this::cancelQueued,
        "completions", this::completions,
        "spawnTree", shape -> spawning(shape, 2),
        "spawnChain", shape -> spawning(shape, 1));
  }

  private <T> Serve.Outcome batch(
      Serve.Shape shape, LongFunction<Callable<T>> numbered, ToLongFunction<T> numberIn) throws Exception {
    var futures = new ArrayList<Future<T>>(shape.size());
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      for (int number = 1; number <= shape.size(); ++number) futures.add(pool.submit(numbered.apply(number)));
      long sum = 0;
      for (Future<T> future : futures) sum += numberIn.applyAsLong(future.get());
      Pools.checkAll(sum, shape);
      futures.clear();
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private Serve.Outcome throwing(Serve.Shape shape) throws InterruptedException {
    Callable<Long> failing =
        () -> {
          throw new Failure();
        };
    var futures = new ArrayList<Future<Long>>(shape.size());
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      while (futures.size() < shape.size()) futures.add(pool.submit(failing));
      int caught = 0;
      for (Future<Long> future : futures) {
        try {
          future.get();
        } catch (ExecutionException error) {
          if (error.getCause() instanceof Failure) ++caught;
        }
      }
      Tally.require(caught == shape.size(), "a failure was lost");
      futures.clear();
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private Serve.Outcome cancelQueued(Serve.Shape shape) throws Exception {
    var futures = new ArrayList<Future<?>>(shape.size());
    Runnable submitAndCancel =
        () -> {
          while (futures.size() < shape.size()) futures.add(pool.submit(new Tally.Work(1, 0)));
          for (Future<?> future : futures) Tally.require(future.cancel(true), "a task could not be cancelled");
          futures.clear();
        };
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      var tally = new Tally();
      new Pools(pool).whileBusy(shape, submitAndCancel);
      pool.submit(new Pools.Echo(1)).get();
      tally.expect(shape.workers());
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private Serve.Outcome completions(Serve.Shape shape) throws Exception {
    var service = new ExecutorCompletionService<Long>(pool);
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      for (int number = 1; number <= shape.size(); ++number) service.submit(new Pools.Echo(number));
      long sum = 0;
      for (int taken = 0; taken < shape.size(); ++taken) sum += service.take().get();
      Pools.checkAll(sum, shape);
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private Serve.Outcome spawning(Serve.Shape shape, int children) {
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      var tally = new Tally();
      pool.execute(new Spawning(pool, children, 1, shape.size()));
      while (tally.sum() < Tally.sumUpTo(shape.size())) LockSupport.parkNanos(200_000);
      tally.expect(Tally.sumUpTo(shape.size()));
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private static long[] kibibyte(long number) {
    long[] words = new long[1024 / Long.BYTES];
    Arrays.fill(words, number);
    return words;
  }

  private static long mean(long[] words) {
    long sum = 0;
    for (long word : words) sum += word;
    return sum / words.length;
  }

  private static Callable<Long> largeCapture(long number) {
    long[] capture = kibibyte(number);
    return () -> mean(capture);
  }

  private static Callable<String> strings(long number) {
    String text = number + PADDING;
    return () -> text + '!';
  }

  private static long numberIn(String result) {
    return result.endsWith("!") ? Long.parseLong(result, 0, result.indexOf(' '), 10) : 0;
  }
}
