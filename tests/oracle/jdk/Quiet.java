import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Finds the moments at which none of a script's threads can move.
 *
 * <p>Before a blocking call, a thread says what keeps it blocked. Only a thread outside such a call can
 * make that false. So if every thread's condition holds under this object's monitor, which they all need
 * to leave their calls, nothing happens until the script's next step.
 */
final class Quiet {
  private static final long HANG_NANOS = TimeUnit.MINUTES.toNanos(2);
  /** Small, because one departure is a stack overflow. */
  private static final long STACK_BYTES = 192 * 1024;

  private final Thread driver = Thread.currentThread();
  private final List<Actor> actors = new ArrayList<>();
  private CountDownLatch pause;

  /** A worker or a caller. */
  final class Actor extends Thread {
    private BooleanSupplier stillBlocked;
    /** The interrupt flag will not do: a blocking call lowers it before it ends. */
    private boolean poked;

    Actor(Runnable body) {
      super(null, body, "actor", STACK_BYTES);
      setDaemon(true);
    }

    @Override
    public void start() {
      synchronized (Quiet.this) {
        actors.add(this);
      }
      super.start();
    }

    @Override
    public void run() {
      super.run();
      synchronized (Quiet.this) {
        actors.remove(this);
        wakeDriverIfAllBlock();
      }
    }

    @Override
    public void interrupt() {
      synchronized (Quiet.this) {
        poked = true;
        super.interrupt();
      }
    }
  }

  /** Makes a call that does nothing, unless interrupted, for as long as {@code stillBlocked} holds. */
  <T> T block(BooleanSupplier stillBlocked, Callable<T> call) throws Exception {
    Actor self = (Actor) Thread.currentThread();
    BooleanSupplier outer;
    synchronized (this) {
      outer = self.stillBlocked;
      self.stillBlocked = stillBlocked;
      self.poked = self.isInterrupted();
      wakeDriverIfAllBlock();
    }
    try {
      return call.call();
    } finally {
      synchronized (this) {
        self.stillBlocked = outer;
      }
    }
  }

  /** Waits for the latch. Returns false if interrupted first. */
  boolean await(CountDownLatch latch) {
    try {
      return block(() -> latch.getCount() > 0, () -> latch.await(1, TimeUnit.DAYS));
    } catch (InterruptedException interrupted) {
      return false;
    } catch (Exception other) {
      throw new AssertionError(other);
    }
  }

  /** Lets every other thread go as far as it can first, which decides a race the same way every time. */
  void giveWay() {
    CountDownLatch latch;
    synchronized (this) {
      if (pause == null) pause = new CountDownLatch(1);
      latch = pause;
    }
    boolean interrupted = false;
    while (!await(latch)) interrupted = true;
    if (interrupted) Thread.currentThread().interrupt();
  }

  /** Returns at the next quiet point. */
  void settle() {
    long start = System.nanoTime();
    while (!isSettled()) {
      if (System.nanoTime() - start > HANG_NANOS) throw new AssertionError("no quiet point came");
      // Nothing announces that a thread has parked, which one condition asks for.
      LockSupport.parkNanos(TimeUnit.MICROSECONDS.toNanos(300));
    }
  }

  private boolean areAllBlocked() {
    for (Actor actor : actors) {
      if (actor.stillBlocked == null || actor.poked || !actor.stillBlocked.getAsBoolean()) return false;
    }
    return true;
  }

  private synchronized boolean isSettled() {
    // invokeAll and invokeAny submit inside their blocking call, without the monitor, and so can unblock a
    // worker that the first pass has already checked. Their conditions hold only after they have submitted,
    // so a second pass sees those tasks.
    if (!areAllBlocked() || !areAllBlocked()) return false;
    if (pause == null) return true;
    pause.countDown();
    pause = null;
    return false;
  }

  private void wakeDriverIfAllBlock() {
    for (Actor actor : actors) {
      if (actor.stillBlocked == null) return;
    }
    LockSupport.unpark(driver);
  }
}
