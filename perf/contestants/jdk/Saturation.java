import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.LongUnaryOperator;

/** The counterpart of scenarios/saturation.hpp, and of each queue when it is full. */
record Saturation(int workers) {
  private static final int CAPACITY = 256;

  static Map<String, Serve.Scenario> scenarios(int workers) {
    var pools = new Saturation(workers);
    var all = new HashMap<String, Serve.Scenario>();
    all.put("fullBounded", pools.blocking(new ArrayBlockingQueue<>(CAPACITY)));
    all.put("fullLinked", pools.blocking(new LinkedBlockingQueue<>(CAPACITY)));
    all.put("fullHandoff", pools.blocking(new SynchronousQueue<>()));

    LongUnaryOperator first = rejected -> Tally.sumUpTo(CAPACITY);
    LongUnaryOperator every = rejected -> Tally.sumUpTo(CAPACITY + rejected);
    LongUnaryOperator last = rejected -> every.applyAsLong(rejected) - Tally.sumUpTo(rejected);
    all.put("abort", pools.overflow(new ThreadPoolExecutor.AbortPolicy(), first));
    all.put("callerRuns", pools.overflow(new ThreadPoolExecutor.CallerRunsPolicy(), every));
    all.put("discard", pools.overflow(new ThreadPoolExecutor.DiscardPolicy(), first));
    all.put("discardOldest", pools.overflow(new ThreadPoolExecutor.DiscardOldestPolicy(), last));
    return all;
  }

  private Pools poolOf(BlockingQueue<Runnable> queue, RejectedExecutionHandler policy) {
    return new Pools(new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, queue, policy));
  }

  /** The JDK has no policy that blocks, so this is the handler that its users write. */
  private Serve.Scenario blocking(BlockingQueue<Runnable> queue) {
    RejectedExecutionHandler block =
        (task, pool) -> {
          try {
            queue.put(task);
          } catch (InterruptedException interruption) {
            throw new RejectedExecutionException(interruption);
          }
        };
    return poolOf(queue, block)::execute;
  }

  /** From the number of rejections, sumOfRun gives the sum of the tasks that are to run. */
  private Serve.Scenario overflow(RejectedExecutionHandler policy, LongUnaryOperator sumOfRun) {
    Pools pools = poolOf(new ArrayBlockingQueue<>(CAPACITY), policy);
    boolean throwsWhenFull = policy instanceof ThreadPoolExecutor.AbortPolicy;
    return shape -> {
      for (long repeat = 0; repeat < shape.repeats(); ++repeat) {
        var tally = new Tally();
        pools.whileBusy(shape, () -> overfill(pools, shape.size(), throwsWhenFull));
        tally.await(workers + sumOfRun.applyAsLong(shape.size()));
      }
      return new Serve.Outcome(shape.repeats() * shape.size());
    };
  }

  private static void overfill(Pools pools, int rejections, boolean throwsWhenFull) {
    int thrown = 0;
    for (int number = 1; number <= CAPACITY + rejections; ++number) {
      try {
        pools.pool().execute(new Tally.Work(number, 0));
      } catch (RejectedExecutionException full) {
        ++thrown;
      }
    }
    Tally.require(thrown == (throwsWhenFull ? rejections : 0), "the wrong number of posts threw");
  }
}
