import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * Makes up a script step by step, looking at the JDK's pool as it goes. So each step has something to act
 * on, and none has an outcome that Java itself leaves to a race.
 */
final class Generator {
  /** A time that never runs out. Every shorter one has run out by the next quiet point. */
  static final int LONG_MILLIS = 3_600_000;

  private static final List<String> QUEUES =
      List.of("bounded", "bounded", "linked", "unbounded", "handoff", "priority");
  private static final List<String> POLICIES = List.of("abort", "callerRuns", "discard", "discardOldest");

  private final SplittableRandom random;
  private final Runner runner;
  /** Each entry gives null if it does not apply just now. */
  private final List<Supplier<Step>> moves = new ArrayList<>();
  /** Tasks for which only Java gives a future. */
  private final List<Integer> refusedIds = new ArrayList<>();
  private final int earliestShutdown;
  private int stepsLeft;
  private int nextId = 1;
  private int levels = 1;
  private boolean begun;
  private boolean refusedByCoexec;

  Generator(long seed, Runner runner) {
    random = new SplittableRandom(seed);
    this.runner = runner;
    stepsLeft = random.nextInt(10, 45);
    earliestShutdown = random.nextInt(12);

    // Each script has its own mix, so that rare states come up: a long queue, say, or only batches.
    addMove(4, 12, () -> single("submit"));
    addMove(0, 6, () -> single("execute"));
    addMove(0, 5, () -> single("serve"));
    addMove(0, 3, () -> batch("invokeAll"));
    addMove(0, 3, () -> batch("invokeAny"));
    addMove(3, 14, this::finishAny);
    addMove(0, 7, this::cancel);
    addMove(0, 2, this::interrupt);
    addMove(0, 4, this::collect);
    addMove(0, 6, this::resize);
    addMove(0, 5, this::changeSetting);
    addMove(1, 4, this::advanceLifecycle);
  }

  /** Null once the pool has terminated and every task has ended. */
  Step next() {
    if (!begun) {
      begun = true;
      return construct();
    }
    if (pool() == null || refusedByCoexec) return null;
    Job inTheWay = taskThatHoldsUpItsBatch();
    if (inTheWay != null) return finish(inTheWay);
    if (stepsLeft == 0) return windDown();
    stepsLeft--;
    for (;;) {
      Step step = pick(moves).get();
      if (step != null) return step;
    }
  }

  private Step construct() {
    String queue = pick(QUEUES);
    int core = rarely(100) ? -1 : random.nextInt(4);
    boolean grows = !queue.equals("unbounded") || rarely(15);
    int maximum = rarely(100) ? core - 1 : Math.max(1, core + (grows ? random.nextInt(3) : 0));
    refusedByCoexec = queue.equals("unbounded") && maximum > Math.max(1, core);
    int size = random.nextInt(1, 5);
    if (queue.equals("priority")) levels = size;
    return new Step("pool", core, maximum, queue, size, keepAlive(), pick(POLICIES), rarely(3) ? "bare" : "hooks");
  }

  private Step single(String verb) {
    // A completion service that is told of a task in one library and not in the other stays out of step.
    if (verb.equals("serve") && rejectionDeparts()) return null;
    if (rejectionDeparts() && pool().isShutdown()) refusedIds.add(nextId);
    int level = verb.equals("serve") ? 0 : random.nextInt(levels);
    // Tasks that end together would be delivered in any order.
    boolean obeys = !verb.equals("serve") && random.nextBoolean();
    return new Step(verb, nextId++, level, obeys ? "obeys" : "ignores");
  }

  private boolean rejectionDeparts() {
    return pool().isShutdown()
        ? pool().policy.equals("callerRuns")
        : pool().policy.equals("discardOldest") && pool().queueKind.equals("handoff");
  }

  private Step batch(String verb) {
    // Only a hook can keep the winner's worker from racing the caller for the losers.
    if (rejectionDeparts() || (verb.equals("invokeAny") && !pool().notesHooks)) return null;
    int count = rarely(25) ? 0 : Math.min(random.nextInt(1, 5), largestBatchWithoutRace());
    Object limit = pick(List.of("untimed", LONG_MILLIS));
    if (verb.equals("invokeAll") && rarely(12)) {
      limit = 0;
    } else if (nextTaskWouldWait() && rarely(8)) {
      // These submit their task however slow the machine is. A larger batch might not, nor might
      // coexec's invokeAny under a limit that can run out on the way.
      count = 1;
      limit = verb.equals("invokeAll") ? 1 : 0;
    }
    int id = nextId;
    nextId += 1 + count;
    return new Step(verb, id, count, limit, pick(List.of("wait", "abandon")));
  }

  /** While a worker is emptying the queue, whether it is full is a matter of timing. */
  private int largestBatchWithoutRace() {
    boolean beingEmptied = hasIdleWorker() || pool().getPoolSize() + pool().getCorePoolSize() == 0;
    return beingEmptied && !pool().queueKind.equals("handoff") ? room() : Integer.MAX_VALUE;
  }

  private boolean nextTaskWouldWait() {
    return !pool().isShutdown() && !hasIdleWorker() && room() > 0
        && pool().getPoolSize() >= Math.max(1, pool().getCorePoolSize());
  }

  /** The rest of such a batch must meet the pool that its size was chosen for. */
  private Job taskThatHoldsUpItsBatch() {
    for (Runner.Call call : runner.calls.values()) {
      for (Job job : call.jobs()) {
        if (job.isRunning() && !job.accepted && job != call.jobs().get(call.jobs().size() - 1)) return job;
      }
    }
    return null;
  }

  private Step finishAny() {
    Job job = pickJob(Job::isRunning);
    return job == null ? null : finish(job);
  }

  private Step finish(Job job) {
    return new Step("finish", job.id, rarely(job.verb.equals("invokeAny") ? 2 : 3) ? "throw" : "return");
  }

  private Step cancel() {
    boolean evenIfOver = rarely(5);
    Job job = pickJob(each -> each.hasHandle() && !refusedIds.contains(each.id)
        && (evenIfOver || each.isRunning() || !each.future.isDone()));
    if (job == null) return null;
    // Only coexec interrupts a task that is cancelled already, and one that obeys would end there alone.
    return new Step("cancel", job.id, random.nextBoolean() && !(job.isCancelled() && job.isRunning() && job.obeys));
  }

  /** Not a caller that is running a task: in Java they would share one flag. */
  private Step interrupt() {
    Runner.Call call = pick(runner.calls.values().stream()
        .filter(each -> isBlocked(each) && !each.verb().equals("runReturned"))
        .filter(each -> each.jobs().stream().allMatch(job -> job.accepted))
        .toList());
    return call == null ? null : new Step("interrupt", call.id());
  }

  /** One consumer at a time, since either could be served first. */
  private Step collect() {
    if (runner.calls.values().stream().anyMatch(call -> call.verb().equals("take") && isBlocked(call))) return null;
    if (undelivered() == 0) return rarely(8) ? new Step("poll") : null;
    return random.nextBoolean() ? new Step("poll") : new Step("take", nextId++);
  }

  private Step resize() {
    int core = random.nextInt(5);
    // A new worker that finds only cancelled tasks could leave before the next has started.
    if (core > pool().getCorePoolSize() && pool().getQueue().stream().anyMatch(e -> pool().jobOf(e).isCancelled())) {
      return null;
    }
    return switch (random.nextInt(3)) {
      case 0 -> new Step("setCore", rarely(20) ? -1 : core);
      case 1 -> new Step("setMaximum", random.nextInt(6));
      default -> new Step("resize", core, Math.max(1, core + random.nextInt(3)));
    };
  }

  private Step changeSetting() {
    boolean idlersLeave =
        pool().allowsCoreThreadTimeOut() && pool().getKeepAliveTime(TimeUnit.MILLISECONDS) < LONG_MILLIS;
    return switch (random.nextInt(7)) {
      case 0 -> new Step("setKeepAlive", keepAlive());
      case 1 -> new Step("setCoreTimeOut", !rarely(3));
      case 2 -> new Step("setFactory", nextId++);
      case 3 -> new Step("prestart");
      case 4 -> new Step(idlersLeave ? "prestart" : "prestartAll");
      default -> new Step("setPolicy", pick(POLICIES));
    };
  }

  private Step advanceLifecycle() {
    if (stepsLeft > earliestShutdown) return null;
    if (rarely(4)) return new Step("awaitTermination", nextId++);
    return !runner.returned.isEmpty() && random.nextBoolean() ? disposeOfReturned() : shutDown();
  }

  private Step shutDown() {
    return new Step(random.nextBoolean() ? "shutdown" : "shutdownNow");
  }

  private Step disposeOfReturned() {
    return random.nextBoolean() ? new Step("dropReturned") : new Step("runReturned", nextId++);
  }

  private Step windDown() {
    if (!pool().isShutdown()) return shutDown();
    if (!runner.returned.isEmpty()) return disposeOfReturned();
    Step finish = finishAny();
    return finish == null && undelivered() > 0 ? new Step("poll") : finish;
  }

  private int keepAlive() {
    return rarely(100) ? -1 : pick(List.of(0, 1, LONG_MILLIS, LONG_MILLIS));
  }

  private WatchedPool pool() {
    return runner.pool;
  }

  private int room() {
    return pool().getQueue().remainingCapacity();
  }

  private boolean hasIdleWorker() {
    return pool().getPoolSize() > pool().getActiveCount();
  }

  private boolean isBlocked(Runner.Call call) {
    return runner.notes.get("call." + call.id()).equals("blocked");
  }

  private long undelivered() {
    return runner.jobs.values().stream().filter(job -> job.accepted && job.verb.equals("serve")).count()
        - runner.delivered.get();
  }

  private void addMove(int leastWeight, int greatestWeight, Supplier<Step> move) {
    for (int i = random.nextInt(leastWeight, greatestWeight + 1); i > 0; i--) moves.add(move);
  }

  private Job pickJob(Predicate<Job> suits) {
    return pick(runner.jobs.values().stream().filter(suits).toList());
  }

  private <T> T pick(List<T> choices) {
    return choices.isEmpty() ? null : choices.get(random.nextInt(choices.size()));
  }

  private boolean rarely(int oneIn) {
    return random.nextInt(oneIn) == 0;
  }
}
