import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;

/** A task that waits at a gate until the script has it return its number or throw it. */
final class Job implements Callable<Integer>, Runnable {
  static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;
    final int id;

    Failure(int id) {
      super(null, null, false, false);
      this.id = id;
    }
  }

  final int id;
  /** The step that made it. */
  final String verb;
  final int level;
  /** Whether an interrupt makes it throw. Otherwise it notes the interrupt and goes on waiting. */
  final boolean obeys;

  /** Null for a plain task. */
  volatile Future<Integer> future;
  /** What the pool was given: the job, its future, or a wrapper of that. */
  volatile Runnable entry;
  volatile boolean accepted;
  /** Returned by shutdownNow, and not dropped since. */
  volatile boolean held;

  private final Quiet quiet;
  private final Notes notes;
  private final CountDownLatch gate = new CountDownLatch(1);
  private volatile boolean throwsAtGate;
  private volatile boolean started;
  private volatile boolean ended;

  Job(int id, String verb, int level, boolean obeys, Quiet quiet, Notes notes) {
    this.id = id;
    this.verb = verb;
    this.level = level;
    this.obeys = obeys;
    this.quiet = quiet;
    this.notes = notes;
  }

  void finish(boolean byThrowing) {
    throwsAtGate = byThrowing;
    gate.countDown();
  }

  boolean hasStarted() {
    return started;
  }

  boolean isRunning() {
    return started && !ended;
  }

  boolean isCancelled() {
    return future != null && future.isCancelled();
  }

  /** Whether the script was given a future for it. */
  boolean hasHandle() {
    return accepted && (verb.equals("submit") || verb.equals("serve"));
  }

  @Override
  public Integer call() {
    started = true;
    notes.count("runs." + id);
    notes.set("on." + id, WatchedPool.isWorker() ? "worker" : "caller");
    boolean stopped = false;
    while (!stopped && !quiet.await(gate)) {
      notes.set("interrupted." + id, "yes");
      stopped = obeys;
    }
    boolean throwing = stopped || throwsAtGate;
    ended = true;
    notes.set("ended." + id, throwing ? "threw" : "returned");
    if (throwing) throw new Failure(id);
    return id;
  }

  @Override
  public void run() {
    call();
  }
}
