import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** Stands in for a coroutine that yields under a timeout: a task that arms one and posts itself again. */
final class Timeouts implements Runnable {
  private final ScheduledExecutorService pool;
  private final CountDownLatch finished;
  private long left;
  private Future<?> timeout;

  private Timeouts(ScheduledExecutorService pool, CountDownLatch finished, long times) {
    this.pool = pool;
    this.finished = finished;
    this.left = times;
  }

  static Serve.Outcome run(ScheduledExecutorService pool, Serve.Shape shape) throws InterruptedException {
    var tally = new Tally();
    var finished = new CountDownLatch(shape.callers());
    for (int caller = 0; caller < shape.callers(); ++caller) {
      pool.execute(new Timeouts(pool, finished, shape.repeats()));
    }
    finished.await();
    tally.expect(shape.callers() * shape.repeats());
    return new Serve.Outcome(shape.callers() * shape.repeats());
  }

  @Override
  public void run() {
    if (timeout != null && timeout.cancel(false)) Tally.add(1);
    if (left-- == 0) {
      finished.countDown();
      return;
    }
    timeout = pool.schedule(() -> {}, 1, TimeUnit.HOURS);
    pool.execute(this);
  }
}
