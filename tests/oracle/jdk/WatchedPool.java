import java.util.Comparator;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.RunnableFuture;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The JDK's pool, queues and policies. The overrides only take notes and give way to other threads. */
final class WatchedPool extends ThreadPoolExecutor {
  private static final ThreadLocal<Boolean> IS_WORKER = ThreadLocal.withInitial(() -> false);

  final String queueKind;
  final boolean notesHooks;
  volatile String policy;

  private final Quiet quiet;
  private final Notes notes;
  private final Map<Runnable, Job> jobOfEntry;
  private final ThreadLocal<Job> beingSubmitted = new ThreadLocal<>();
  private final ThreadLocal<Boolean> inPolicy = ThreadLocal.withInitial(() -> false);

  /** From {@code pool CORE MAXIMUM QUEUE SIZE KEEP_ALIVE POLICY hooks|bare}. */
  WatchedPool(Step step, Quiet quiet, Notes notes) {
    this(step, quiet, notes, new ConcurrentHashMap<>());
  }

  private WatchedPool(Step step, Quiet quiet, Notes notes, Map<Runnable, Job> jobOfEntry) {
    super(step.number(1), step.number(2), step.number(5), TimeUnit.MILLISECONDS,
        WatchedQueue.around(queue(step.word(3), step.number(4), jobOfEntry), quiet));
    this.quiet = quiet;
    this.notes = notes;
    this.jobOfEntry = jobOfEntry;
    queueKind = step.word(3);
    notesHooks = step.word(7).equals("hooks");
    setPolicy(step.word(6));
    setFactory(0);
  }

  private static BlockingQueue<Runnable> queue(String kind, int capacity, Map<Runnable, Job> jobOfEntry) {
    return switch (kind) {
      case "bounded" -> new ArrayBlockingQueue<>(capacity);
      case "linked" -> new LinkedBlockingQueue<>(capacity);
      case "unbounded" -> new LinkedBlockingQueue<>();
      case "handoff" -> new SynchronousQueue<>();
      case "priority" -> new PriorityBlockingQueue<>(1, Comparator.comparing(
          jobOfEntry::get, Comparator.<Job>comparingInt(job -> -job.level).thenComparingInt(job -> job.id)));
      default -> throw new AssertionError(kind);
    };
  }

  static boolean isWorker() {
    return IS_WORKER.get();
  }

  Job jobOf(Runnable entry) {
    return jobOfEntry.get(entry);
  }

  void setPolicy(String name) {
    RejectedExecutionHandler stock = switch (name) {
      case "abort" -> new AbortPolicy();
      case "callerRuns" -> new CallerRunsPolicy();
      case "discard" -> new DiscardPolicy();
      case "discardOldest" -> new DiscardOldestPolicy();
      default -> throw new AssertionError(name);
    };
    policy = name;
    setRejectedExecutionHandler((entry, pool) -> {
      boolean outermost = !inPolicy.get();
      if (outermost) {
        notes.count("rejections");
        quiet.giveWay();
      }
      inPolicy.set(true);
      try {
        stock.rejectedExecution(entry, pool);
      } finally {
        if (outermost) inPolicy.set(false);
      }
    });
  }

  void setFactory(int number) {
    setThreadFactory(worker -> {
      // No job submits anything, so a worker asks for a thread only to replace itself.
      notes.count(isWorker() ? "java.replaced" : "threads." + number);
      return quiet.new Actor(() -> {
        IS_WORKER.set(true);
        try {
          worker.run();
        } catch (Job.Failure uncaught) {
          notes.count("unhandled." + uncaught.id);
        }
      });
    });
  }

  @Override
  protected <T> RunnableFuture<T> newTaskFor(Callable<T> callable) {
    RunnableFuture<T> future = super.newTaskFor(callable);
    Job job = (Job) callable;
    @SuppressWarnings("unchecked")
    Future<Integer> typed = (Future<Integer>) future;
    job.future = typed;
    jobOfEntry.put(future, job);
    beingSubmitted.set(job);
    return future;
  }

  @Override
  public void execute(Runnable entry) {
    if (inPolicy.get()) {
      super.execute(entry);
      return;
    }
    // An entry not seen before is a plain task, or wraps the future that this thread has just made.
    Job job = jobOfEntry.computeIfAbsent(entry, key -> key instanceof Job plain ? plain : beingSubmitted.get());
    job.entry = entry;
    super.execute(entry);
    job.accepted = true;
  }

  @Override
  protected void afterExecute(Runnable entry, Throwable failure) {
    if (notesHooks && failure instanceof Job.Failure seen) notes.count("afterExecute." + seen.id);
    quiet.giveWay();
  }

  @Override
  protected void terminated() {
    notes.count("terminatedHook");
  }
}
