import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** Takes one script's steps on java.util.concurrent. */
final class Runner {
  /** A step that may block, and so has a thread of its own. */
  record Call(int id, String verb, Thread thread, List<Job> jobs) {}

  final Notes notes = new Notes();
  final Map<Integer, Job> jobs = new TreeMap<>();
  final Map<Integer, Call> calls = new TreeMap<>();
  final List<Runnable> returned = new ArrayList<>();
  final AtomicInteger delivered = new AtomicInteger();
  /** Null until the first step has succeeded. */
  WatchedPool pool;

  private final Quiet quiet = new Quiet();
  private final AtomicInteger finished = new AtomicInteger();
  private CompletionService<Integer> service;

  /** Returns what has changed by the next quiet point. */
  String take(Step step) {
    notes.set("result", outcome(() -> perform(step)));
    if (pool != null) {
      quiet.settle();
      Remedies.apply(pool, jobs.values(), notes);
      quiet.settle();
      observe();
    }
    return notes.takeChanges();
  }

  private Object perform(Step step) {
    switch (step.verb()) {
      case "pool" -> construct(step);
      case "execute", "submit", "serve" -> submit(step);
      case "invokeAll", "invokeAny" -> invoke(step);
      case "finish" -> jobs.get(step.number(1)).finish(step.word(2).equals("throw"));
      case "cancel" -> {
        return jobs.get(step.number(1)).future.cancel(step.word(2).equals("true"));
      }
      case "interrupt" -> calls.get(step.number(1)).thread.interrupt();
      case "take" -> {
        int seen = delivered.get();
        call(step, List.of(), () -> deliver(quiet.block(() -> finished.get() == seen, service::take)));
      }
      case "poll" -> {
        return deliver(service.poll());
      }
      case "setCore" -> pool.setCorePoolSize(step.number(1));
      case "setMaximum" -> pool.setMaximumPoolSize(step.number(1));
      case "resize" -> resize(step.number(1), step.number(2));
      case "setKeepAlive" -> pool.setKeepAliveTime(step.number(1), MILLISECONDS);
      case "setCoreTimeOut" -> pool.allowCoreThreadTimeOut(step.word(1).equals("true"));
      case "setPolicy" -> pool.setPolicy(step.word(1));
      case "setFactory" -> pool.setFactory(step.number(1));
      case "prestart" -> {
        return pool.prestartCoreThread();
      }
      case "prestartAll" -> {
        return pool.prestartAllCoreThreads();
      }
      case "shutdown" -> pool.shutdown();
      case "shutdownNow" -> shutdownNow();
      case "dropReturned" -> {
        returned.forEach(entry -> pool.jobOf(entry).held = false);
        returned.clear();
      }
      case "runReturned" -> runReturned(step);
      case "awaitTermination" -> call(step, List.of(), () ->
          quiet.block(() -> !pool.isTerminated(), () -> pool.awaitTermination(Generator.LONG_MILLIS, MILLISECONDS)));
      default -> throw new AssertionError(step);
    }
    return "ok";
  }

  private void construct(Step step) {
    pool = new WatchedPool(step, quiet, notes);
    BlockingQueue<Future<Integer>> counted = new LinkedBlockingQueue<>() {
      @Override
      public boolean add(Future<Integer> future) {
        finished.incrementAndGet();
        return super.add(future);
      }
    };
    service = new ExecutorCompletionService<>(pool, counted);
  }

  private Job newJob(int id, String verb, int level, boolean obeys) {
    Job job = new Job(id, verb, level, obeys, quiet, notes);
    jobs.put(id, job);
    return job;
  }

  private void call(Step step, List<Job> itsJobs, Callable<Object> body) {
    String key = "call." + step.word(1);
    notes.set(key, "blocked");
    Thread thread = quiet.new Actor(() -> notes.set(key, outcome(body)));
    calls.put(step.number(1), new Call(step.number(1), step.verb(), thread, itsJobs));
    thread.start();
  }

  private void submit(Step step) {
    Job job = newJob(step.number(1), step.verb(), step.number(2), step.word(3).equals("obeys"));
    call(step, List.of(job), () -> {
      if (job.verb.equals("submit")) {
        Future<Integer> future = pool.submit((Callable<Integer>) job);
        return "value:" + quiet.block(() -> !future.isDone(), future::get);
      }
      if (job.verb.equals("serve")) service.submit(job);
      else pool.execute(job);
      return "accepted";
    });
  }

  private void invoke(Step step) {
    List<Job> batch = new ArrayList<>();
    for (int i = 1; i <= step.number(2); i++) batch.add(newJob(step.number(1) + i, step.verb(), 0, false));
    boolean any = step.verb().equals("invokeAny");
    boolean timed = !step.word(3).equals("untimed");
    int limit = timed ? step.number(3) : Generator.LONG_MILLIS;
    call(step, batch, () -> quiet.block(() -> limit >= Generator.LONG_MILLIS && isUndecided(batch, any), () -> {
      if (any) return "value:" + (timed ? pool.invokeAny(batch, limit, MILLISECONDS) : pool.invokeAny(batch));
      StringJoiner outcomes = new StringJoiner(",", "[", "]");
      for (Future<Integer> future : timed ? pool.invokeAll(batch, limit, MILLISECONDS) : pool.invokeAll(batch)) {
        outcomes.add(outcomeOf(future));
      }
      return outcomes;
    }));
  }

  private static boolean isUndecided(List<Job> batch, boolean endsAtFirstSuccess) {
    return batch.stream().allMatch(job -> job.accepted)
        && batch.stream().anyMatch(job -> !((Future<?>) job.entry).isDone())
        && !(endsAtFirstSuccess && batch.stream().anyMatch(job -> stateOf(job.future).equals("value")));
  }

  private String deliver(Future<Integer> future) {
    if (future == null) return "none";
    delivered.incrementAndGet();
    return pool.jobOf((Runnable) future).id + "/" + outcomeOf(future);
  }

  private void resize(int core, int maximum) {
    if (maximum >= pool.getCorePoolSize()) pool.setMaximumPoolSize(maximum);
    pool.setCorePoolSize(core);
    pool.setMaximumPoolSize(maximum);
  }

  private void shutdownNow() {
    for (Runnable entry : pool.shutdownNow()) {
      pool.jobOf(entry).held = true;
      returned.add(entry);
      notes.count("returned");
    }
  }

  private void runReturned(Step step) {
    List<Runnable> entries = List.copyOf(returned);
    returned.clear();
    call(step, List.of(), () -> {
      for (Runnable entry : entries) {
        try {
          entry.run();
        } catch (Job.Failure failure) {
          notes.count("escaped." + failure.id);
        }
        quiet.giveWay();
      }
      return "ok";
    });
  }

  private void observe() {
    notes.set("size", pool.getPoolSize());
    notes.set("largest", pool.getLargestPoolSize());
    notes.set("active", pool.getActiveCount());
    notes.set("queued", pool.getQueue().size());
    notes.set("tasks", pool.getTaskCount());
    notes.set("completed", pool.getCompletedTaskCount());
    notes.set("core", pool.getCorePoolSize());
    notes.set("maximum", pool.getMaximumPoolSize());
    notes.set("keepAlive", pool.getKeepAliveTime(MILLISECONDS));
    notes.set("coreTimesOut", pool.allowsCoreThreadTimeOut());
    notes.set("isShutdown", pool.isShutdown());
    notes.set("isTerminating", pool.isTerminating());
    notes.set("isTerminated", pool.isTerminated());
    for (Job job : jobs.values()) {
      if (job.hasHandle()) notes.set("future." + job.id, stateOf(job.future));
      else if (job.future != null && stateOf(job.future).equals("failed")) notes.set("java.failed." + job.id, "yes");
    }
  }

  private static String stateOf(Future<Integer> future) {
    return future.isDone() ? outcomeOf(future).split(":")[0] : "pending";
  }

  private static String outcomeOf(Future<Integer> future) {
    return outcome(() -> "value:" + future.get());
  }

  private static String outcome(Callable<Object> call) {
    try {
      return call.call().toString();
    } catch (Exception | StackOverflowError thrown) {
      return describe(thrown);
    }
  }

  private static String describe(Throwable thrown) {
    if (thrown instanceof ExecutionException) return "failed:" + describe(thrown.getCause());
    if (thrown instanceof Job.Failure failure) return "threw:" + failure.id;
    if (thrown instanceof CancellationException) return "cancelled";
    if (thrown instanceof RejectedExecutionException) return "rejected";
    if (thrown instanceof InterruptedException) return "interrupted";
    if (thrown instanceof TimeoutException) return "timeout";
    if (thrown instanceof IllegalArgumentException) return "bad-argument";
    if (thrown instanceof StackOverflowError) return "stack-overflow";
    throw new AssertionError(thrown);
  }
}
