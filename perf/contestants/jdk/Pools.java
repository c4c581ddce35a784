import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** The counterpart of scenarios/pools.hpp. */
record Pools(ExecutorService pool) {
  record Echo(long number) implements Callable<Long> {
    @Override
    public Long call() {
      return number;
    }
  }

  Map<String, Serve.Scenario> scenarios() {
    return new HashMap<>(
        Map.of(
            "execute", this::execute,
            "fullUnbounded", this::execute,
            "batch", this::batch,
            "roundTrip", this::roundTrip,
            "invokeAll", this::invokeAll,
            "invokeAny", this::invokeAny,
            "trickle", this::trickle));
  }

  Serve.Outcome execute(Serve.Shape shape) throws Exception {
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      var tally = new Tally();
      onThreads(shape.callers(), () -> postAll(shape));
      drain(tally, shape.callers() * Tally.sumUpTo(shape.size()));
    }
    return new Serve.Outcome(shape.repeats() * shape.callers() * shape.size());
  }

  private Serve.Outcome batch(Serve.Shape shape) throws Exception {
    var futures = new ArrayList<Future<Long>>(shape.size());
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      for (int number = 1; number <= shape.size(); ++number) futures.add(pool.submit(new Echo(number)));
      checkAll(futures, shape);
      futures.clear();
    }
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private Serve.Outcome roundTrip(Serve.Shape shape) throws Exception {
    onThreads(shape.callers(), () -> submitAndGet(shape.repeats()));
    return new Serve.Outcome(shape.repeats() * shape.callers());
  }

  private Serve.Outcome invokeAll(Serve.Shape shape) throws Exception {
    List<Echo> tasks = numberedEchoes(shape.size());
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) checkAll(pool.invokeAll(tasks), shape);
    return new Serve.Outcome(shape.repeats() * shape.size());
  }

  private Serve.Outcome invokeAny(Serve.Shape shape) throws Exception {
    List<Echo> tasks = numberedEchoes(shape.size());
    for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
      long winner = pool.invokeAny(tasks);
      Tally.require(winner >= 1 && winner <= shape.size(), "invokeAny gave a value that no task returns");
    }
    return new Serve.Outcome(shape.repeats());
  }

  private Serve.Outcome trickle(Serve.Shape shape) {
    long[] delays = new long[shape.size() * shape.callers()];
    var tally = new Tally();
    for (int burst = 0; burst < shape.size(); ++burst) {
      long begun = System.nanoTime();
      for (int index = 0; index < shape.callers(); ++index) {
        int own = burst * shape.callers() + index;
        pool.execute(
            () -> {
              delays[own] = System.nanoTime() - begun;
              Tally.add(1);
            });
      }
      LockSupport.parkNanos(shape.pause());
    }
    tally.await(delays.length);
    Arrays.sort(delays);
    int last = delays.length - 1;
    return new Serve.Outcome(
        delays.length,
        Map.of("p50", delays[last / 2], "p99", delays[last * 99 / 100], "p999", delays[last * 999 / 1000]));
  }

  /** Holds up every worker while the action runs. */
  void whileBusy(Serve.Shape shape, Runnable action) {
    var released = new Semaphore(0);
    var held = new Tally();
    for (int worker = 0; worker < shape.workers(); ++worker) {
      pool.execute(
          () -> {
            Tally.add(1);
            released.acquireUninterruptibly();
          });
    }
    held.await(shape.workers());
    action.run();
    released.release(shape.workers());
  }

  private Void postAll(Serve.Shape shape) {
    for (int number = 1; number <= shape.size(); ++number) pool.execute(Tally.Work.numbered(number, shape));
    return null;
  }

  private Void submitAndGet(long times) throws Exception {
    for (long number = 1; number <= times; ++number) {
      Tally.require(pool.submit(new Echo(number)).get() == number, "a future gave the wrong value");
    }
    return null;
  }

  private void drain(Tally tally, long expected) throws Exception {
    long start = System.nanoTime();
    while (tally.sum() < expected && System.nanoTime() - start < 100_000) Thread.yield();
    if (tally.sum() < expected) pool.submit(new Echo(0)).get();
    tally.await(expected);
  }

  private static void checkAll(List<Future<Long>> futures, Serve.Shape shape) throws Exception {
    long sum = 0;
    for (Future<Long> future : futures) sum += future.get();
    checkAll(sum, shape);
  }

  static void checkAll(long sum, Serve.Shape shape) {
    Tally.require(sum == Tally.sumUpTo(shape.size()), "a future gave the wrong value");
  }

  private static List<Echo> numberedEchoes(int count) {
    var echoes = new ArrayList<Echo>(count);
    for (int number = 1; number <= count; ++number) echoes.add(new Echo(number));
    return echoes;
  }

  private static void onThreads(int count, Callable<Void> body) throws Exception {
    var others = new ArrayList<FutureTask<Void>>();
    for (int index = 1; index < count; ++index) {
      var other = new FutureTask<>(body);
      others.add(other);
      new Thread(other).start();
    }
    body.call();
    for (FutureTask<Void> other : others) other.get();
  }
}
